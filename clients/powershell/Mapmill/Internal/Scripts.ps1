# Finding the user's script in a streaming command. This follows mapmill_common.commands, and a test checks that
# the two agree.

# How each interpreter is told what to run. Each entry is a pattern for one whole word:
# Inline, the program is not in a file; Naming, the next word is the script; Valued, the next word belongs to
# this option; Script, what the first other word must be, to be the script.
$script:SyntaxDefaults = @{ Inline = '(?!)'; Naming = '(?!)'; Valued = '(?!)'; Option = '-.+'; Script = '[^-].*' }
$script:Interpreters = @(
    @{ Names = '(python|pypy)[\d.]*|py'; Inline = '-[bBdEiIOPqsStuvx3]*[cm].*'; Valued = '-[WXQ]' }
    @{ Names = '(ba|da|k|z)?sh'; Inline = '-[a-z]*[cs][a-z]*'; Valued = '[-+][a-z]*[oO]|--rcfile'; Option = '[-+].+' }
    @{ Names = '[gmn]?awk'; Naming = '-[fE]|--file'; Valued = '-[Fvil]'; Script = '(?!)' }
    @{ Names = 'g?sed'; Naming = '-[nErsuz]*f|--file'; Valued = '-[nErsuz]*e'; Script = '(?!)' }
    @{ Names = 'perl[\d.]*'; Inline = '-[acnplswtTW\d]*[eE].*'; Valued = '-I' }
    @{ Names = 'j?ruby[\d.]*'; Inline = '-[acdlnpsvwW\d]*e.*'; Valued = '-[IrCE]' }
    @{ Names = 'php[\d.]*'; Inline = '-[rR].*'; Naming = '-[fF]'; Valued = '-[cdzBE]' }
    @{ Names = 'rscript'; Inline = '-e' }
    @{ Names = 'lua(jit)?[\d.]*'; Valued = '-[el]' }
    @{ Names = 'node(js)?'; Inline = '-(e|p|pe)|--(eval|print)(=.*)?'; Valued = '-r|--(require|import|loader)' }
    @{ Names = 'java'; Naming = '-jar'; Valued = '-cp|-classpath|--class-path|-p'; Script = '.*\.java' }
    @{ Names = 'mono'; Valued = '--config' }
    @{
        Names = 'dotnet'
        Valued = '--(runtimeconfig|depsfile|roll-forward|fx-version)'
        Option = '-.+|exec|fsi|run'
        Script = '(?i).*\.(dll|exe|fsx|cs)'
    }
    @{ Names = 'fsi|fsharpi' }
    @{
        Names = 'pwsh|powershell'
        Naming = '(?i)-f(i|il|ile)?'
        Valued = '(?i)-(ex[a-z]*|ep|inp[a-z]*|if|o[a-z]*|w[a-z]*|version)'
        Script = '(?i)(?!\. )[^&|;$(]*\.ps1'
    }
    @{ Names = 'cmd'; Option = '/[a-zA-Z]'; Script = '(?i).*\.(cmd|bat)' }
)
$script:BuiltIn = 'org\.apache\.hadoop\..*|(?i:aggregate)|NONE'
$script:SystemDirectory =
    '(/usr(/local)?)?/(s?bin|lib|lib64|libexec|share)/|/(opt/homebrew|snap|nix|System)/|(?i:[a-z]:/windows/)'

# No shell: spaces split, quotes group and also end a word, and every other character is ordinary.
function Split-Command([string] $Command) {
    foreach ($match in [regex]::Matches($Command, @'
'(?<word>[^']*)'?|"(?<word>[^"]*)"?|(?<word>[^ '"]+)
'@)) {
        if ($match.Groups['word'].Length) { $match.Groups['word'].Value }
    }
}

function Join-Command([string[]] $Words) {
    $quoted = foreach ($word in $Words) {
        if ($word.Contains('"')) { "'$word'" } elseif ($word -match "[ ']") { """$word""" } else { $word }
    }
    $quoted -join ' '
}

# The index of the word that may name the user's script: the argument of a known interpreter, or else the program.
# Nothing when there can be none, as in `sh -c ...` or for a program in a system directory.
function Find-ScriptIndex([string[]] $Words) {
    if (-not $Words -or (Test-Word $Words[0] $BuiltIn)) { return }
    $index = Find-ProgramIndex $Words
    $program = ($Words[$index] -replace '.*[/\\]' -replace '\.exe$').ToLowerInvariant()
    foreach ($syntax in $Interpreters) {
        if (Test-Word $program $syntax.Names) { $index = Find-ScriptArgument $Words ($index + 1) $syntax; break }
    }
    if ($null -ne $index -and $Words[$index].Replace('\', '/') -cnotmatch "^(?:$SystemDirectory)") { $index }
}

# The index of the program, after any `env NAME=VALUE`.
function Find-ProgramIndex([string[]] $Words) {
    if (($Words[0] -replace '.*[/\\]') -cne 'env') { return 0 }
    $index = 1
    while ($index -lt $Words.Count -and $Words[$index] -match '^(-|\w+=)') {
        $index += if ($Words[$index] -cin '-u', '--unset') { 2 } else { 1 }
    }
    if ($index -lt $Words.Count) { $index } else { 0 }
}

function Find-ScriptArgument([string[]] $Words, [int] $Index, [hashtable] $Syntax) {
    $rules = $SyntaxDefaults.Clone()
    foreach ($name in $Syntax.Keys) { $rules[$name] = $Syntax[$name] }
    for (; $Index -lt $Words.Count; $Index++) {
        $word = $Words[$Index]
        if (Test-Word $word $rules.Inline) { return }
        if (Test-Word $word $rules.Naming) {
            if ($Index + 1 -lt $Words.Count -and $Words[$Index + 1] -ne '-') { $Index + 1 }
            return
        }
        if (Test-Word $word $rules.Valued) { $Index++ }
        elseif (-not (Test-Word $word $rules.Option)) {
            if (Test-Word $word $rules.Script) { $Index }
            return
        }
    }
}

function Test-Word([string] $Word, [string] $Pattern) {
    $Word -cmatch "(?s)^(?:$Pattern)\z"
}
