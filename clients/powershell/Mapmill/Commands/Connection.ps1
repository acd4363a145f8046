function Connect-Mapmill {
    <#
    .SYNOPSIS
    Chooses the service, and the token, for the rest of this session.
    .DESCRIPTION
    Checks the token and keeps it in memory only. Without this command the module uses MAPMILL_URL and
    MAPMILL_TOKEN, else what `mapmill login` kept, else the service of this machine.
    .EXAMPLE
    Connect-Mapmill https://mapmill.example.org -Token (Read-Host Token -AsSecureString)
    #>
    [CmdletBinding()]
    [OutputType('Mapmill.Connection')]
    param(
        # The service's address, such as http://127.0.0.1:8470.
        [string] $Url,
        # A string or a SecureString.
        [ValidateNotNullOrEmpty()] [object] $Token,
        # The silence after which a call fails, and how long a call that is safe to repeat is retried.
        [ValidateRange(0.1, 86400.0)] [double] $TimeoutSeconds = $DefaultTimeoutSeconds
    )
    Invoke-Each $PSCmdlet $Url {
        $connection = New-Connection $Url (ConvertTo-PlainValue $Token) $TimeoutSeconds
        $connectionInfo = Get-ConnectionInfo $connection
        $script:Session = $connection
        $connectionInfo
    }
}

function Disconnect-Mapmill {
    <#
    .SYNOPSIS
    Clears the service and the token that Connect-Mapmill chose.
    .DESCRIPTION
    Later commands find the service as they did before: by MAPMILL_URL and MAPMILL_TOKEN, and so on.
    .EXAMPLE
    Disconnect-Mapmill
    #>
    [CmdletBinding()]
    param()
    $script:Session = $null
}

function Get-MapmillConnection {
    <#
    .SYNOPSIS
    Shows which service the commands call, and as whom.
    .DESCRIPTION
    Asks the service, so it also shows that the service answers and accepts the token.
    .EXAMPLE
    Get-MapmillConnection
    #>
    [CmdletBinding()]
    [OutputType('Mapmill.Connection')]
    param()
    Invoke-Each $PSCmdlet '' { Get-ConnectionInfo (Get-Connection) }
}

function Get-ConnectionInfo($Connection) {
    $me = Invoke-Api GET '/me' -Connection $Connection
    [pscustomobject] @{
        PSTypeName = 'Mapmill.Connection'
        Url        = $Connection.Url
        User       = $me['name']
        Admin      = $me['admin']
        Home       = $me['home']
    }
}
