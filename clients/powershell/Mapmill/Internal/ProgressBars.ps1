# A transfer's progress bar.

# Done counts the bytes of the files that are finished.
function New-ProgressBar([string] $Activity, [long] $Total) {
    @{ Activity = Format-TerminalText $Activity; Total = $Total; Done = 0; Clock = [Diagnostics.Stopwatch]::StartNew() }
}

function Show-ProgressBar($ProgressBar, [long] $InFlightBytes) {
    # Drawing the bar takes longer than transferring a small file.
    if ($ProgressBar.Clock.ElapsedMilliseconds -lt 150) { return }
    $ProgressBar.Clock.Restart()
    $bytes = $ProgressBar.Done + $InFlightBytes
    $percent = if ($ProgressBar.Total) { [math]::Min(100.0, 100 * $bytes / $ProgressBar.Total) } else { -1 }
    Write-Progress -Activity $ProgressBar.Activity -Status ('{0:n1} MB' -f ($bytes / 1e6)) -PercentComplete $percent
}

function Close-ProgressBar($ProgressBar) {
    Write-Progress -Activity $ProgressBar.Activity -Completed
}

function Measure-Size($Files) {
    $total = [long] 0
    foreach ($file in $Files) { $total += $file.Size }
    $total
}
