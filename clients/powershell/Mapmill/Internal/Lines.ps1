# Downloaded text, as lines.

# Returns an encoding that throws on invalid bytes.
function Get-StrictEncoding([string] $Name) {
    [Text.Encoding]::GetEncoding(
        ($Name -replace '^utf(\d+)', 'utf-$1'),
        [Text.EncoderFallback]::ExceptionFallback, [Text.DecoderFallback]::ExceptionFallback)
}

function Read-ResponseLines($Response, [Text.Encoding] $Encoding) {
    $size = $Response.Content.Headers.ContentLength
    if ($null -eq $size) { $size = $BufferBytes }
    try { Read-Lines $Response.Content.ReadAsStreamAsync().Result $size $Encoding }
    finally { $Response.Dispose() }
}

# Outputs the lines as they arrive, in arrays, which is much faster than one at a time.
function Read-Lines($Stream, [long] $Size, [Text.Encoding] $Encoding) {
    # For a small file, allocating full-size buffers would be the largest cost.
    $bufferSize = [math]::Min($Size + 128, [long] $BufferBytes)
    $reader = [IO.StreamReader]::new($Stream, $Encoding, $true, $bufferSize)
    $buffer, $pending = [char[]]::new($bufferSize), [Text.StringBuilder]::new()
    do {
        $count = Wait-Download $reader.ReadAsync($buffer, 0, $buffer.Length)
        $block = [string]::new($buffer, 0, $count)
        $end = $block.LastIndexOf([char] 10) + 1
        $null = $pending.Append($block.Substring(0, $end))
        if ($end -or ($pending.Length -and -not $count)) {
            # Each part of an output may start with the byte order mark of the script that wrote it.
            $text = "`n$pending".Replace("`n$([char] 0xFEFF)", "`n").Replace("`r`n", "`n")
            , $text.Substring(1, $text.Length - 1 - [math]::Sign($end)).Split([char] 10)
            $null = $pending.Clear()
        }
        $null = $pending.Append($block.Substring($end))
    } while ($count)
}
