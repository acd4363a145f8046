// Writes each word of the input with a count of 1.
open System.Text.RegularExpressions

for line in Seq.initInfinite (fun _ -> stdin.ReadLine()) |> Seq.takeWhile (isNull >> not) do
    for word in Regex.Matches(line.ToLowerInvariant(), "[a-z]+") do
        stdout.WriteLine(word.Value + "\t1")
