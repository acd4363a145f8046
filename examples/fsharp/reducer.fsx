// Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
let finish (word: string) (total: int64) =
    if not (isNull word) then stdout.WriteLine(word + "\t" + string total)

let add (current, total) (line: string) =
    let fields = line.Split '\t'
    if fields.[0] = current then
        current, total + int64 fields.[1]
    else
        finish current total
        fields.[0], int64 fields.[1]

Seq.initInfinite (fun _ -> stdin.ReadLine())
|> Seq.takeWhile (isNull >> not)
|> Seq.fold add (null, 0L)
||> finish
