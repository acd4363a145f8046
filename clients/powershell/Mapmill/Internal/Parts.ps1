# A transfer deletes nothing, so it must not put one output beside the leftover parts of another.

$script:PartNamePattern = 'part-([mr]-)?[0-9]{5}[^/]*\z'
# An output with no records may have no part at all.
$script:OutputFilePattern = "(^|/)($PartNamePattern|_SUCCESS\z)"

# Output directory ('' or ending in a slash) -> the names of its parts and _SUCCESS among $Paths.
function Group-Outputs([string[]] $Paths) {
    $outputs = [Collections.Generic.Dictionary[string, object]]::new()
    foreach ($path in @($Paths) -cmatch $OutputFilePattern) {
        $Directory = $path.Substring(0, $path.LastIndexOf('/') + 1)
        if (-not $outputs.ContainsKey($Directory)) { $outputs[$Directory] = [Collections.Generic.List[string]]::new() }
        $outputs[$Directory].Add($path.Substring($Directory.Length))
    }
    $outputs.GetEnumerator()
}

function Get-LocalNames([string] $Directory) {
    if ([IO.Directory]::Exists($Directory)) { [IO.DirectoryInfo]::new($Directory).GetFiles().ForEach('Name') }
}

function Get-StoredNames([string] $Directory) {
    if (-not $Directory -or (Find-Object $Directory)) {
        @(Get-Objects $Directory $false).Where({ $_.Type -eq 'file' }).ForEach('Name')
    }
}

function Assert-NoStaleParts([string[]] $IncomingNames, [string[]] $ExistingNames, [string] $Directory) {
    $stale = [Collections.Generic.SortedSet[string]]::new(
        [string[]] @(@($ExistingNames) -cmatch "^$PartNamePattern"), [StringComparer]::Ordinal)
    if ($IncomingNames) { $stale.ExceptWith($IncomingNames) }
    if (-not $stale.Count) { return }
    $others = if ($stale.Count -gt 1) { " and $($stale.Count - 1) more" }
    throw (New-ErrorRecord ("Two outputs would be mixed: the new one has no part to replace '$Directory$($stale.Min)'$others. " +
            'Delete the old parts, or choose another directory.') 'conflict')
}

# Only some parts of an output may be named, and its others are not stale. $CheckedOutputs avoids a listing per part.
function Assert-NoStaleLocalParts($File, [string] $Directory, $CheckedOutputs) {
    $output = $File.Path -replace '[^/]*\z'
    if ($File.Name -cmatch $OutputFilePattern -and -not $CheckedOutputs.Contains($output)) {
        Assert-NoStaleParts (Get-StoredNames $output) (Get-LocalNames $Directory) "$Directory/"
        $null = $CheckedOutputs.Add($output)
    }
}

function Assert-NoStaleStoredParts([string] $Source, [object[]] $Tree, $CheckedOutputs) {
    if ([IO.Directory]::Exists($Source)) {
        foreach ($output in Group-Outputs $Tree.Name) {
            Assert-NoStaleParts $output.Value (Get-StoredNames $output.Key) $output.Key
        }
        return
    }
    $output, $Directory = [IO.Path]::GetDirectoryName($Source), ($Tree[0].Name -replace '[^/]*\z')
    $keepsName = $Tree[0].Name -ceq $Directory + [IO.Path]::GetFileName($Source)
    # A lone _SUCCESS only marks a directory as complete.
    if ($keepsName -and $Tree[0].Name -cmatch "(^|/)$PartNamePattern" -and -not $CheckedOutputs.Contains($output)) {
        Assert-NoStaleParts (Get-LocalNames $output) (Get-StoredNames $Directory) $Directory
        $null = $CheckedOutputs.Add($output)
    }
}
