# Bodies that .NET transfers between disk and network on its own threads, while PowerShell polls.

$script:BufferBytes = 1MB

# Polls $Task, since Ctrl-C cannot interrupt a .NET call. Throws after a timeout in which none
# of $Files advances; once they are all at their end, $WaitSeconds more are allowed.
function Wait-Task($Task, $Connection, [double] $WaitSeconds, $Files = @(), $ProgressBar) {
    $idleStopwatch, $lastTransferredBytes, $nextCheckSeconds = [Diagnostics.Stopwatch]::StartNew(), 0, $WarningDelaySeconds
    while ([Threading.Tasks.Task]::WaitAny([Threading.Tasks.Task[]] $Task, 200) -lt 0) {
        $transferredBytes, $totalBytes = 0, 0
        foreach ($file in $Files) {
            $totalBytes += $file.Size
            # .NET closes a file when it has sent it.
            $transferredBytes += if ($file.Stream.CanSeek) { $file.Stream.Position } else { $file.Size }
        }
        if ($transferredBytes -ne $lastTransferredBytes) {
            $lastTransferredBytes, $nextCheckSeconds = $transferredBytes, $WarningDelaySeconds
            $idleStopwatch.Restart()
        }
        if ($ProgressBar) { Show-ProgressBar $ProgressBar $transferredBytes }
        $idleSeconds = $idleStopwatch.Elapsed.TotalSeconds
        $graceSeconds = $WaitSeconds * ($transferredBytes -ge $totalBytes)
        $maxIdleSeconds = $Connection.TimeoutSeconds + $graceSeconds
        if ($idleSeconds -gt $maxIdleSeconds) { throw [TimeoutException]::new("it was silent for $maxIdleSeconds seconds") }
        if ($idleSeconds -lt $nextCheckSeconds) { continue }
        $nextCheckSeconds = $idleSeconds + $WarningDelaySeconds
        # A long copy or wait sends nothing either, so only another request can distinguish it from a hang.
        if ($idleSeconds -gt $graceSeconds + $WarningDelaySeconds -or -not (Test-ServiceHealth $Connection.Url)) {
            $nextCheckSeconds = [double]::PositiveInfinity
            Write-Warning "$($Connection.Url) does not answer. Still waiting; Ctrl-C gives up."
        }
    }
    $Task.GetAwaiter().GetResult()
}

# JSON, one file's bytes, or a form of the files that name a Field, with any JSON. Adds the files that it opens to
# $OpenedFiles, for the caller to close.
function New-Content([string] $Json, [object[]] $Files, [Collections.ArrayList] $OpenedFiles) {
    $content = if ($Json) { [Net.Http.StringContent]::new($Json, [Text.Encoding]::UTF8, 'application/json') }
    $isForm = $Files -and $Files[0]['Field']
    if ($isForm) {
        $spec, $content = $content, [Net.Http.MultipartFormDataContent]::new()
        if ($Json) { $content.Add($spec, 'spec') }
    }
    foreach ($file in $Files) {
        $stream = if ($file.ContainsKey('Bytes')) { [IO.MemoryStream]::new($file.Bytes) }
        else { [IO.FileStream]::new($file.Path, 'Open', 'Read', 'ReadWrite', 1) }
        $null = $OpenedFiles.Add(@{ Stream = $stream; Size = $stream.Length })
        $part = [Net.Http.StreamContent]::new($stream, [math]::Min($stream.Length + 1, [long] $BufferBytes))
        if (-not $isForm) { return $part }
        # Only RFC 8187's encoding preserves every name exactly.
        $name = [uri]::EscapeDataString($file.Name)
        # Windows PowerShell 5.1 leaves these unescaped.
        foreach ($character in [char[]] "!'()*") { $name = $name.Replace("$character", ('%{0:X2}' -f [int] $character)) }
        $null = $part.Headers.TryAddWithoutValidation(
            'Content-Disposition', "form-data; name=$($file.Field); filename*=UTF-8''$name")
        $content.Add($part)
    }
    , $content
}

function Assert-Unchanged($OpenedFiles) {
    foreach ($file in $OpenedFiles) {
        if ($file.Stream.CanSeek -and $file.Stream.Length -ne $file.Size) {
            throw (New-ErrorRecord "$($file.Stream.Name) changed while it was being sent. Try again when it is complete.")
        }
    }
}

# The local file is touched only when all has arrived. With no $ProgressBar, the stream is in memory already.
function Save-Stream($Stream, [string] $Target, $ProgressBar) {
    $directory = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($Target)).FullName
    $partialPath = [IO.Path]::Combine($directory, ".mapmill-$([guid]::NewGuid().ToString('n')).partial")
    $file, $existingFile = [IO.FileStream]::new($partialPath, 'CreateNew', 'ReadWrite', 'None', 1), $null
    try {
        if (-not $ProgressBar) { $Stream.CopyTo($file) }
        else { $null = Wait-Download $Stream.CopyToAsync($file, $BufferBytes) @(@{ Stream = $file; Size = 0 }) $ProgressBar }
        if (-not [IO.File]::Exists($Target)) {
            $file.Dispose()
            return [IO.File]::Move($partialPath, $Target)
        }
        # Overwrite the existing file instead of replacing it, so that it keeps its permissions and links.
        $existingFile = [IO.FileStream]::new($Target, 'Create', 'Write', 'Read', 1)
        $file.Position = 0
        try { $file.CopyTo($existingFile, [math]::Min($file.Length + 1, [long] $BufferBytes)) }
        catch {
            $keptPath, $partialPath = $partialPath, $null
            $cause = $_.Exception.GetBaseException().Message.TrimEnd('.')
            throw (New-ErrorRecord "$Target is truncated: $cause. The whole download is in $keptPath." 'store-full')
        }
    }
    finally {
        $file.Dispose()
        if ($partialPath) { [IO.File]::Delete($partialPath) }
        if ($existingFile) { $existingFile.Dispose() }
    }
}

function Wait-Download($Task, $Files = @(), $ProgressBar) {
    if ($Task.Status -eq 'RanToCompletion') { return $Task.GetAwaiter().GetResult() }
    try { Wait-Task $Task (Get-Connection) 0 $Files $ProgressBar }
    catch [Text.DecoderFallbackException] {
        throw (New-ErrorRecord 'The text is in another encoding. Name it, as in -Encoding latin1, or save it as a file.')
    }
    catch {
        $cause = $_.Exception.GetBaseException().Message.TrimEnd('.')
        throw (New-ErrorRecord "The download was interrupted: $cause. Try again." 'unreachable')
    }
}
