# Writes each word of the input with a count of 1.
while ($null -ne ($Line = [Console]::ReadLine())) {
    foreach ($Word in [regex]::Matches($Line.ToLower(), '[a-z]+')) {
        [Console]::WriteLine("$Word`t1")
    }
}
