Set-StrictMode -Version 3.0

# Windows PowerShell does not load these by itself.
if ($PSVersionTable.PSEdition -eq 'Desktop') {
    Add-Type -AssemblyName System.IO.Compression, System.Net.Http, System.Runtime.Serialization
}

$script:ModuleDirectory = $PSScriptRoot + [IO.Path]::DirectorySeparatorChar
foreach ($directory in 'Internal', 'Commands') {
    foreach ($file in [IO.Directory]::GetFiles($ModuleDirectory + $directory, '*.ps1')) {
        . $file
    }
}
