# Which service to call, and with which token. The rules are those of the Python SDK.

# Set by Connect-Mapmill.
$script:Session = $null
$script:DefaultTimeoutSeconds = 60

function Get-Connection {
    if ($script:Session) { $script:Session } else { New-Connection -TimeoutSeconds $DefaultTimeoutSeconds }
}

function New-Connection([string] $Url, [string] $Token, [double] $TimeoutSeconds) {
    if (-not $Url) { $Url = $env:MAPMILL_URL }
    if (-not $Url) { $Url = (Read-Logins).Keys | Select-Object -Last 1 }
    if (-not $Url) { $Url = Read-HomeFile 'address' }
    if (-not $Url) { $Url = 'http://127.0.0.1:8470' }
    $Url = Format-Url $Url

    # A saved token is sent only to the URL that it was saved for.
    if (-not $Token -and (-not $env:MAPMILL_URL -or (Format-Url $env:MAPMILL_URL).Equals($Url))) {
        $Token = $env:MAPMILL_TOKEN
    }
    if (-not $Token) { $Token = (Read-Logins)[$Url] }
    if (-not $Token -and ($address = Read-HomeFile 'address') -and (Format-Url $address).Equals($Url)) {
        $Token = Read-HomeFile 'token'
    }
    if ($Token.Trim() -cmatch '[^ -~]') {
        throw (New-ErrorRecord 'The token holds characters that no token has. Copy it again.')
    }
    @{ Url = $Url; Token = $Token.Trim(); TimeoutSeconds = $TimeoutSeconds }
}

# The canonical form of $Url: no trailing slash, and no /v1.
function Format-Url([string] $Url) {
    if ($Url.Contains('@')) {
        throw (New-ErrorRecord "The service's address cannot hold a user or password. Give a token instead.")
    }
    if ($Url.Trim() -notmatch '^(https?://[^/?#]+)([^?#]*)' -or -not ($Matches[0] -as [uri])) {
        throw (New-ErrorRecord "'$Url' is not a service's address. Write it like http://127.0.0.1:8470.")
    }
    $Matches[1].ToLowerInvariant() + ($Matches[2].TrimEnd('/') -creplace '/v1$')
}

# URL -> token, as `mapmill login` saved them, oldest first.
function Read-Logins {
    $text = Read-HomeFile 'logins.json'
    if (-not $text) { return @{} }
    try { [Collections.IDictionary] (ConvertFrom-JsonText $text) }
    catch { throw (New-ErrorRecord "logins.json in $(Get-MapmillHome) is damaged. Delete it, and log in again.") }
}

function Read-HomeFile([string] $Name) {
    $path = [IO.Path]::Combine((Get-MapmillHome), $Name)
    if (-not [IO.File]::Exists($path)) { return }
    try { [IO.File]::ReadAllText($path).Trim() }
    catch [UnauthorizedAccessException] { Write-Verbose "$path is another user's." }
}

function Get-MapmillHome {
    if ($env:MAPMILL_HOME) { return Resolve-LocalPath $env:MAPMILL_HOME }
    if ($Platform -eq 'Windows') { return "$env:LOCALAPPDATA\mapmill\mapmill" }
    if ($env:XDG_DATA_HOME) { return "$env:XDG_DATA_HOME/mapmill" }
    if ($Platform -eq 'macOS') { "$HOME/Library/Application Support/mapmill" } else { "$HOME/.local/share/mapmill" }
}
