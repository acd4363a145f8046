# Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
$Current, $Total = $null, 0
while ($null -ne ($Line = [Console]::ReadLine())) {
    $Word, $Count = $Line.Split("`t")
    if ($Word -cne $Current) {
        if ($Current) { [Console]::WriteLine("$Current`t$Total") }
        $Current, $Total = $Word, 0
    }
    $Total += [long]$Count
}
if ($Current) { [Console]::WriteLine("$Current`t$Total") }
