"""The module as a whole: its help, its PowerShell version requirement, and the tables that it shares with Python."""

from mapmill_common import commands, schemas
from tests.support.powershell import MODULE, quote_literal

SOURCES = sorted([*MODULE.rglob("*.ps*1"), *(MODULE.parents[1] / "curl").glob("*.ps1")])

# Every command of PowerShell's own that the sources may use, with parameters that Windows PowerShell 5.1 has.
POWERSHELL_5_COMMANDS = {
    "Add-Type": "AssemblyName",
    "Convert-Path": "Path ErrorAction",
    "ConvertFrom-Json": "",
    "ConvertTo-Json": "InputObject Depth Compress",
    "ForEach-Object": "",
    "Get-Item": "",
    "Import-PowerShellDataFile": "LiteralPath ErrorAction",
    "Invoke-RestMethod": "Body ContentType Headers InFile Method OutFile",
    "Join-Path": "",
    "Out-Null": "",
    "Pop-Location": "",
    "Push-Location": "LiteralPath",
    "Select-Object": "First Last",
    "Set-StrictMode": "Version",
    "Sort-Object": "",
    "Start-Sleep": "Milliseconds",
    "Write-Progress": "Activity Completed PercentComplete Status",
    "Write-Verbose": "",
    "Write-Warning": "",
}

FIND_NEWER_SYNTAX_SCRIPT = r"""
$own = (Get-Command -Module ('Core', 'Management', 'Utility' -replace '^', 'Microsoft.PowerShell.')).Name
function Find-Newer([string] $Text, [hashtable] $Allowed) {
    $tokens, $errors = $null, $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($Text, [ref] $tokens, [ref] $errors)
    if ($errors) { $errors.Message }
    foreach ($node in $tree.FindAll({ $true }, $true)) {
        $newer = switch -Regex ($node.GetType().Name) {
            'Ternary|PipelineChain' { $true }
            'Binary|Assignment' { "$($node.Operator)" -like 'Question*' }
            'MemberExpression|IndexExpression' { $node.NullConditional -or $node.GenericTypeArguments }
            'NamedBlock' { "$($node.BlockKind)" -eq 'Clean' }
            'PipelineAst' { $node.Background -or $node.Extent.Text -match '\n\s*\|' }
            '^Constant' { $node.Extent.Text -match '^0b|\d(u|ul|us|uy|s|y|n)$' }
            'Variable' { "$($node.VariablePath)" -match '^(Is(Windows|Linux|MacOS|CoreCLR)|PSStyle)$' }
            'String' { $node.Extent.Text -cmatch '(?s)^@?".*`(e|u\{)' }
            'CommandAst' {
                $name, $used = $node.GetCommandName(), @($node.CommandElements.ParameterName)
                $name -in $own -and
                    (-not $Allowed.ContainsKey($name) -or $used.Where({ $_ -and $_ -notin $Allowed[$name].Split() }))
            }
        }
        if ($newer) { $node.Extent.Text }
    }
}
"""


def find_syntax_newer_than_5(pwsh, texts):
    allowed = "; ".join(f"'{name}' = '{parameters}'" for name, parameters in POWERSHELL_5_COMMANDS.items())
    calls = (f", @(Find-Newer {quote_literal(text)} @{{ {allowed} }})" for text in texts)
    return pwsh("\n".join([FIND_NEWER_SYNTAX_SCRIPT, *calls]))


def test_the_sources_use_nothing_that_windows_powershell_lacks(pwsh):
    assert len(SOURCES) > 15
    # Windows PowerShell reads a file with no byte order mark in the machine's code page.
    texts = [source.read_text(encoding="ascii") for source in SOURCES]
    assert find_syntax_newer_than_5(pwsh, texts) == [[]] * len(SOURCES)


def test_newer_syntax_is_detected(pwsh):
    texts = [
        *("$a ? 1 : 2", "$a ?? 1", "$a ??= 1", "${a}?.b", "${a}?[0]", "a && b", "a &", "a\n| b", "0b1", "1u"),
        *('"`e"', '"`u{41}"', "$IsWindows", "function f { clean {} }", "[array]::Empty[int]()"),
        *("ConvertFrom-Json -AsHashtable", "Join-String", "ForEach-Object -Parallel {}"),
    ]
    assert [
        text for text, violations in zip(texts, find_syntax_newer_than_5(pwsh, texts), strict=True) if not violations
    ] == []


def test_every_command_has_an_approved_verb_and_full_help(pwsh):
    command_infos = pwsh("""
        foreach ($command in Get-Command -Module Mapmill) {
            $help = Get-Help $command.Name -Full
            $bare = $help.parameters.parameter | Where-Object { $_ -and -not $_.description }
            @{
                name = $command.Name
                approved = $command.Verb -in (Get-Verb).Verb
                helpful = [bool] ($help.description -and $help.examples.example)
                undescribed = @($bare.name | Where-Object { $_ -and $_ -notin 'WhatIf', 'Confirm' })
            }
        }
    """)
    manual = (MODULE.parents[2] / "docs/powershell.md").read_text()
    assert [command["name"] for command in command_infos] == pwsh(
        f"(Import-PowerShellDataFile {quote_literal(MODULE / 'Mapmill.psd1')}).FunctionsToExport | Sort-Object"
    )
    for command in command_infos:
        assert command == {"name": command["name"], "approved": True, "helpful": True, "undescribed": []}
        assert f"`{command['name']}" in manual


def test_interpreter_and_type_tables_match_python(pwsh):
    interpreters, defaults, built_in, system_directory, types = pwsh(
        "& (Get-Module Mapmill) { $Interpreters, $SyntaxDefaults, $BuiltIn, $SystemDirectory, $ColumnTypes }"
    )
    assert [{name.lower(): value for name, value in (defaults | row).items()} for row in interpreters] == [
        syntax._asdict() for syntax in commands._INTERPRETERS.values()
    ]
    assert (built_in, system_directory) == (commands._BUILT_IN.pattern, commands._SYSTEM_DIRECTORY.pattern)
    assert {name: tuple(aliases) for name, aliases in types.items()} == schemas._TYPE_ALIASES
