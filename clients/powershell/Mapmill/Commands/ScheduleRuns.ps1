function Start-MapmillScheduleRun {
    <#
    .SYNOPSIS
    Runs a schedule now, or for each of its times in a past range.
    .DESCRIPTION
    Returns the new runs. One made now has its job at once, and can be piped to Wait-MapmillJob.
    .EXAMPLE
    Start-MapmillScheduleRun nightly | Wait-MapmillJob | Receive-MapmillJob
    .EXAMPLE
    Start-MapmillScheduleRun nightly -From 2026-01-01 -To 2026-01-31
    #>
    [CmdletBinding(SupportsShouldProcess, DefaultParameterSetName = 'Now')]
    [OutputType('Mapmill.Run')]
    param(
        # A schedule, its id or its name.
        [Parameter(Mandatory, Position = 0, ValueFromPipeline)] [string[]] $Id,
        # The job's ${time}: a DateTime, or text in the schedule's zone. Default: now.
        [Parameter(ParameterSetName = 'Now')] [object] $Time,
        # Where a backfill starts.
        [Parameter(ParameterSetName = 'Backfill', Mandatory)] [object] $From,
        # Where it ends. Both ends count, and a date written as text stands for its whole day.
        [Parameter(ParameterSetName = 'Backfill', Mandatory)] [object] $To,
        # Also run the times that have succeeded or are in progress.
        [Parameter(ParameterSetName = 'Backfill')] [switch] $Again
    )
    process {
        Invoke-Each $PSCmdlet $Id {
            param($scheduleId)
            if (-not $PSCmdlet.ShouldProcess("schedule $scheduleId", 'Run')) { return }
            $route, $key = (Get-ScheduleRoute $scheduleId), [guid]::NewGuid()
            if (-not $From) {
                $json = ConvertTo-JsonText @{ time = Format-Time $Time }
                return ConvertTo-Run (Invoke-Api POST "$route/run" -Json $json -IdempotencyKey $key -WaitSeconds $LongRequestSeconds)
            }
            $json = ConvertTo-JsonText @{ start = Format-Time $From; end = Format-Time $To; again = $Again }
            $added = Invoke-Api POST "$route/backfill" -Json $json -IdempotencyKey $key
            foreach ($run in $added['items']) { ConvertTo-Run $run }
        }
    }
}

function Get-MapmillScheduleRun {
    <#
    .SYNOPSIS
    Gets a schedule's runs, newest first.
    .DESCRIPTION
    Job is the id of a run's job. Detail says why a run waits, has no job, or failed.
    .EXAMPLE
    Get-MapmillScheduleRun nightly -First 7
    #>
    [CmdletBinding()]
    [OutputType('Mapmill.Run')]
    param(
        # A schedule, its id or its name.
        [Parameter(Mandatory, Position = 0, ValueFromPipeline)] [string[]] $Id,
        # The maximum number to return, newest first.
        [ValidateRange(1, 2147483647)] [int] $First = [int]::MaxValue
    )
    process {
        Invoke-Each $PSCmdlet $Id {
            param($scheduleId)
            Get-Listing "$(Get-ScheduleRoute $scheduleId)/runs" | Select-Object -First $First | ForEach-Object { ConvertTo-Run $_ }
        }
    }
}

function Stop-MapmillScheduleRun {
    <#
    .SYNOPSIS
    Cancels a schedule's runs that have no job yet, such as the rest of a backfill.
    .DESCRIPTION
    Returns the schedule. For a run that has its job, use Stop-MapmillJob.
    .EXAMPLE
    Stop-MapmillScheduleRun nightly
    #>
    [CmdletBinding(SupportsShouldProcess)]
    [OutputType('Mapmill.Schedule')]
    param(
        # A schedule, its id or its name.
        [Parameter(Mandatory, Position = 0, ValueFromPipeline)] [string[]] $Id
    )
    process { Invoke-ScheduleAction $PSCmdlet $Id 'cancel' }
}

function ConvertTo-Run($Document) {
    $run = ConvertTo-Record $Document 'Mapmill.Run'
    $run.Time = [DateTimeOffset] $run.Time
    $run
}
