# Small files share a request, since a request costs more than their bytes. The limits match the Python SDK's.

$script:MaxBatchedFileBytes, $script:MaxBatchBytes, $script:MaxBatchFiles = 256KB, 4MB, 200

# Outputs $Files in order, as batches. A file over $MaxBatchedFileBytes is a batch by itself.
function Split-Batches([object[]] $Files) {
    $batch, $batchBytes = [Collections.ArrayList]::new(), 0
    foreach ($file in $Files) {
        $fileBytes = if ($file.Size -le $MaxBatchedFileBytes) { $file.Size } else { $MaxBatchBytes + 1 }
        if ($batch.Count -and ($batchBytes + $fileBytes -gt $MaxBatchBytes -or $batch.Count -eq $MaxBatchFiles)) {
            , $batch
            $batch, $batchBytes = [Collections.ArrayList]::new(), 0
        }
        $null = $batch.Add($file)
        $batchBytes += $fileBytes
    }
    if ($batch.Count) { , $batch }
}

# Stores each file at the path in its Name, and returns the service's documents.
function Send-Batch($Files, [bool] $Overwrite, $ProgressBar) {
    $requestParameters = @{ Query = @{ overwrite = $Overwrite }; Files = $Files; ProgressBar = $ProgressBar }
    $requestParameters += @{ WaitSeconds = $LongRequestSeconds; Repeatable = $true }
    if ($Files.Count -eq 1) { return Invoke-Api PUT (Get-ObjectRoute $Files[0].Name) @requestParameters }
    foreach ($file in $Files) { $file.Field = 'files' }
    (Invoke-Api POST '/objects' @requestParameters)['items']
}

# Buffers small files from a pipeline, so that they can be sent in batches.
function New-UploadBuffer([bool] $Force) {
    @{ Force = $Force; Files = [Collections.ArrayList]::new(); Clock = [Diagnostics.Stopwatch]::StartNew() }
}

function Add-BufferedFile($Buffer, $File) {
    # Read now: whatever piped the file may delete or rewrite it as soon as we return.
    $stream, $copy = [IO.FileStream]::new($File.Path, 'Open', 'Read', 'ReadWrite', 1), [IO.MemoryStream]::new()
    try { $stream.CopyTo($copy) } finally { $stream.Dispose() }
    $File.Bytes = $copy.ToArray()
    $null = $Buffer.Files.Add($File)
    # The files of a slow pipeline are sent as they arrive.
    if ($Buffer.Files.Count -eq $MaxBatchFiles -or $Buffer.Clock.Elapsed.TotalSeconds -gt 1) { Send-BufferedFiles $Buffer }
}

function Send-BufferedFiles($Buffer) {
    if (-not $Buffer.Files.Count) { return }
    $files, $Buffer.Files = $Buffer.Files, [Collections.ArrayList]::new()
    Send-Files $files[0].Path $files $Buffer.Force
    $Buffer.Clock.Restart()
}

# Calls $Reader with each of the listed $Files and a stream of its bytes. One that has changed since it was listed
# is rejected, so that the parts of two outputs never mix.
function Read-Batch($Files, [scriptblock] $Reader) {
    if ($Files.Count -eq 1) {
        $response = Open-Response GET (Get-ObjectRoute $Files[0].Path) -Stream -ETag $Files[0].ETag
        try { return & $Reader $Files[0] $response.Content.ReadAsStreamAsync().Result }
        finally { $response.Dispose() }
    }
    $json = ConvertTo-Json @{ paths = [string[]] $Files.Path; etags = [string[]] $Files.ETag } -Compress
    $response = Open-Response POST '/zip' -Json $json -WaitSeconds $Files.Count -Repeatable $true
    # By their order: the names in the zip never decide where a file goes.
    $entries = [IO.Compression.ZipArchive]::new($response.Content.ReadAsStreamAsync().Result).Entries
    for ($i = 0; $i -lt $Files.Count; $i++) { & $Reader $Files[$i] $entries[$i].Open() }
}
