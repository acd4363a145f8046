function Get-MapmillDesign {
    <#
    .SYNOPSIS
    Gets designs: the job specs that are saved in the store, as YAML or JSON.
    .DESCRIPTION
    Save one with Send-MapmillObject, and run it with Start-MapmillJob -Design.
    .EXAMPLE
    Get-MapmillDesign -Folder /shared/designs | Format-Table Path, Kind, Description
    #>
    [CmdletBinding(DefaultParameterSetName = 'List')]
    [OutputType('Mapmill.Design')]
    param(
        # One design's file. It comes with its Spec.
        [Parameter(ParameterSetName = 'One', Mandatory, Position = 0)] [string] $Path,
        # Searched at any depth.
        [Parameter(ParameterSetName = 'List')] [string] $Folder = 'designs'
    )
    Invoke-Each $PSCmdlet '' {
        $designs = if ($Path) { Invoke-Api GET '/design' -Query @{ path = $Path } }
        else { Get-Listing '/designs' @{ folder = $Folder } }
        foreach ($design in $designs) { ConvertTo-Record $design 'Mapmill.Design' }
    }
}
