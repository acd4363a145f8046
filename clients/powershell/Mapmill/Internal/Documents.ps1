# The service's documents as PowerShell objects.

$script:PropertyNames = @{}

# started_at becomes StartedAt, and a local DateTime.
function ConvertTo-Record([Collections.IDictionary] $Document, [string] $TypeName) {
    if ($null -eq $Document) { return $null }
    $properties = [ordered] @{ PSTypeName = $TypeName }
    foreach ($entry in $Document.GetEnumerator()) {
        $name, $value = $entry.Key, $entry.Value
        if (-not $PropertyNames[$name]) {
            $PropertyNames[$name] = [cultureinfo]::InvariantCulture.TextInfo.ToTitleCase($name).Replace('_', '')
        }
        if ($value -and $name -match '^modified$|(^|_)at$') { $value = [datetime] $value }
        $properties[$PropertyNames[$name]] = $value
    }
    [pscustomobject] $properties
}

# Counters and Spec stay dictionaries, since their names are the user's own.
function ConvertTo-Job($Document) {
    $job = ConvertTo-Record $Document 'Mapmill.Job'
    $job.Progress = ConvertTo-Record $job.Progress 'Mapmill.Progress'
    $job.Summary = ConvertTo-Record $job.Summary 'Mapmill.Summary'
    $job.History = @(foreach ($change in $job.History) { ConvertTo-Record $change 'Mapmill.Change' })
    $job.Steps = @(foreach ($step in $job.Steps) { ConvertTo-Record $step 'Mapmill.Step' })
    $job.Error = ConvertTo-Record $job.Error 'Mapmill.Diagnosis'
    if ($job.Error) { $job.Error.Record = ConvertTo-Record $job.Error.Record 'Mapmill.BadRecord' }
    $job
}

# The cause first and the fix last. Each line has a label, because PowerShell may run them together.
function Format-Diagnosis($Diagnosis) {
    $record = $Diagnosis.Record
    $details = [ordered] @{
        Script        = @($Diagnosis.Script, $Diagnosis.Line) -ne $null -join ', line '
        Source        = $Diagnosis.Source
        Input         = if ($record -and $record.Line) { "$($Diagnosis.Input), line $($record.Line)" } else { $Diagnosis.Input }
        Record        = if ($record) { $record.Text } else { $Diagnosis.RecordSearch }
        Task          = $Diagnosis.Task
        'Exit status' = $Diagnosis.ExitStatus
        Stderr        = $Diagnosis.Stderr
        Fix           = $Diagnosis.Fix
    }
    $lines = foreach ($detail in $details.GetEnumerator()) {
        if ($text = "$($detail.Value)".Trim()) { "[$($detail.Key)] $text" }
    }
    @($Diagnosis.Message; $lines) -join "`n"
}
