# How every command runs its work, and how it fails.

$script:PreferenceParameters = @{
    WhatIfPreference   = 'WhatIf'
    ConfirmPreference  = 'Confirm'
    ProgressPreference = 'ProgressAction'
    VerbosePreference  = 'Verbose'
    WarningPreference  = 'WarningAction'
}

# Calls $ScriptBlock with each of $InputObjects. An error terminates the command, unless -ErrorAction was passed.
function Invoke-Each($Caller, [object[]] $InputObjects, [scriptblock] $ScriptBlock) {
    $boundParameters = $Caller.MyInvocation.BoundParameters
    # A module does not see its caller's variables, so a script run with -WhatIf would delete for real.
    foreach ($preference in $PreferenceParameters.GetEnumerator()) {
        if (-not $boundParameters.ContainsKey($preference.Value)) {
            $ExecutionContext.SessionState.PSVariable.Set($preference.Key, $Caller.GetVariableValue($preference.Key))
        }
    }
    foreach ($inputObject in $InputObjects) {
        try {
            & $ScriptBlock $inputObject
        }
        catch {
            # Errors of the commands further down the pipeline are caught here too, and must stay terminating.
            if (-not "$($_.InvocationInfo.ScriptName)".StartsWith($ModuleDirectory)) { throw }
            $cause = $_.Exception
            if ($cause -is [Management.Automation.MethodInvocationException]) { $cause = $cause.InnerException }
            # A new record points at the caller's line, not at ours.
            $failure = [Management.Automation.ErrorRecord]::new(
                $cause, $_.FullyQualifiedErrorId, $_.CategoryInfo.Category, $_.TargetObject)
            if (-not $boundParameters.ContainsKey('ErrorAction')) { $Caller.ThrowTerminatingError($failure) }
            $Caller.WriteError($failure)
        }
    }
}

function New-ErrorRecord([string] $Message, [string] $Id = 'invalid', $Target) {
    $category = switch ($Id) {
        'invalid' { 'InvalidArgument' }
        'unauthorized' { 'AuthenticationError' }
        'forbidden' { 'PermissionDenied' }
        'not-found' { 'ObjectNotFound' }
        'output-exists' { 'ResourceExists' }
        'unreachable' { 'ConnectionError' }
        'timeout' { 'OperationTimeout' }
        default { 'InvalidOperation' }
    }
    $exception = [InvalidOperationException]::new((Format-TerminalText $Message))
    [Management.Automation.ErrorRecord]::new($exception, $Id, $category, $Target)
}

function Add-Hint($Failure, [string] $Hint) {
    if (-not $Hint -or $Failure.FullyQualifiedErrorId -notin 'invalid', 'not-found', 'forbidden') { return $Failure }
    New-ErrorRecord "$($Failure.Exception.Message) $Hint" $Failure.FullyQualifiedErrorId $Failure.TargetObject
}

# For a command that a message tells the user to type.
function Format-Argument([string] $Text) {
    "'$([Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($Text))'"
}

# Control characters can inject terminal commands, and the bidirectional ones can reorder what it shows.
function Format-TerminalText([string] $Text) {
    $unsafe = '[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]'
    [regex]::Replace($Text.Replace("`r`n", "`n"), $unsafe, { param($match) '\u{0:x4}' -f [int] $match.Value[0] })
}
