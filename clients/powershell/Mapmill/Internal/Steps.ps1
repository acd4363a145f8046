# The local files of a workflow's steps, and of a line of shell.

# A file that is sent with a workflow stands for the path that is its name, so each step gets its own directory.
function Get-StepFiles($Workflow, [string] $Base, [string] $Directory = '.sent') {
    $steps = $Workflow['steps']
    if ($steps -isnot [Collections.IDictionary]) { return }
    foreach ($name in @($steps.PSBase.Keys)) {
        if ($steps[$name] -isnot [Collections.IDictionary]) { continue }
        $step = $steps[$name] = ConvertTo-Fields $steps[$name]
        if ($step['kind'] -eq 'workflow') { Get-StepFiles $step $Base "$Directory/$name"; continue }
        $bases = @{}
        foreach ($field in $step.PSBase.Keys) { $bases[$field] = $Base }
        foreach ($part in @(Get-JobFiles $step $bases @() @{})) {
            $entry = "$Directory/$name/$($part.Name -replace '/.*')"
            if ($entry -cnotin $step[$part.Field]) { $step[$part.Field] = @(@($step[$part.Field]) -ne $null) + $entry }
            $file = if ($part.Field -eq 'archives') { $part.Name -replace '#[^#]*$' } else { $part.Name }
            $part.Name, $part.Field = "$Directory/$name/$file", 'files'
            $part
        }
    }
}

# Each script keeps its path, so that the line can stay as it is.
function Get-ShellLineScripts([string] $Line, [string] $Base, $Sources) {
    foreach ($command in $Line -split '[|;&()\r\n]') {
        $words = @(Split-Command $command.Trim())
        $index = Find-ScriptIndex $words
        if ($null -eq $index -or $words[$index] -match '^[/~]|\.\./|[$\\]') { continue }
        $name, $path = ($words[$index] -replace '^(\./)+'), (Find-ExactPath $words[$index] $Base)
        if ([IO.File]::Exists($path) -and -not $Sources[$name] -and -not $Sources[$name -replace '/.*']) {
            $Sources[$name] = $path
            Get-FormParts 'files' $path $name
        }
    }
}
