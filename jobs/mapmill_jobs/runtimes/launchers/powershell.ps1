# Runs a script as `pwsh -File` does, except that an uncaught exception ends it with status 1.
# Outside any `try`, PowerShell reports such an error, continues with the next statement, and exits 0.
using namespace System.Management.Automation
using namespace System.Management.Automation.Language

$MapmillScript, $MapmillArguments = "$PWD/$env:MAPMILL_SCRIPT", $args
[Console]::InputEncoding = [Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false)

function Get-MapmillInvocation {
    $Tree = [Parser]::ParseFile($MapmillScript, [ref]$null, [ref]$null)
    $Text = $Tree.Extent.Text
    $UsesPipeline = $Tree.ProcessBlock -or $Tree.ParamBlock.Extent.Text -match 'ValueFromPipeline' -or
        $Tree.Find({ $args[0] -is [VariableExpressionAst] -and $args[0].VariablePath.UserPath -eq 'input' }, $true)
    $InputPipeline = if ($UsesPipeline -and $Text -notmatch 'Console\]::(In\b|Read|OpenStandardInput)') {
        '& { while ($null -ne ($Line = [Console]::In.ReadLine())) { $Line } } |'
    }
    # Like -File, dot-sourcing runs it in the global scope; but some scripts do nothing when dot-sourced.
    $Operator = if ($Text -match 'InvocationName') { '&' } else { '.' }
    [scriptblock]::Create("$InputPipeline $Operator" + ' $MapmillScript @MapmillArguments; if (-not $?) { exit $LASTEXITCODE }')
}

try {
    . (Get-MapmillInvocation)
}
catch {
    $Exception, $Message = $_.Exception.GetBaseException(), $_.Exception.Message
    $Location = "$($_.InvocationInfo.ScriptName):$($_.InvocationInfo.ScriptLineNumber)"
    if ($Exception -is [ParseException]) {
        $FirstError = $Exception.Errors[0]
        $Location, $Message = "$($FirstError.Extent.File):$($FirstError.Extent.StartLineNumber)", $FirstError.Message
    }
    [Console]::Error.WriteLine("Uncaught $($Exception.GetType().Name): $Message`n    at $Location")
    exit 1
}
