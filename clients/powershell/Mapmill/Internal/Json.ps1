# JSON, read and written the same way in every version of PowerShell.

# ConvertFrom-Json is unsuitable: it rejects names that differ only in case, as counters and variables may,
# and it turns any text that looks like a time into one. Objects become case-sensitive dictionaries.
# -NumbersAsTyped leaves a number as text, so that a spec's 1.10 does not become 1.1.
function ConvertFrom-JsonText([string] $Text, [switch] $NumbersAsTyped) {
    # The reader gives the name __type a meaning of its own, unless it is written with an escape.
    $bytes = [Text.Encoding]::UTF8.GetBytes($Text.Replace('"__type"', '"\u005f_type"'))
    $reader = [Runtime.Serialization.Json.JsonReaderWriterFactory]::CreateJsonReader(
        $bytes, [Xml.XmlDictionaryReaderQuotas]::Max)
    $root = $parent = [Collections.ArrayList]::new()
    $ancestors = [Collections.Stack]::new()
    $null = $reader.Read()
    while (-not $reader.EOF) {
        if ($reader.NodeType -ne [Xml.XmlNodeType]::Element) {
            $parent = $ancestors.Pop()
            $null = $reader.Read()
            continue
        }
        $name, $type, $container = $reader.GetAttribute('item'), $reader.GetAttribute('type'), $parent
        if ($null -eq $name) { $name = $reader.LocalName }
        if ($type -eq 'object' -or $type -eq 'array') {
            $ancestors.Push($parent)
            if ($type -eq 'array') { $value = [Collections.ArrayList]::new() }
            else { $value = [Collections.Specialized.OrderedDictionary]::new([StringComparer]::Ordinal) }
            $parent = $value
            $null = $reader.Read()
        }
        else {
            $value = $reader.ReadElementContentAsString()
            if ($type -eq 'null') { $value = $null }
            elseif ($type -eq 'boolean') { $value = $value -eq 'true' }
            elseif ($type -eq 'number' -and -not $NumbersAsTyped) {
                $integer = [long] 0
                $value = if ([long]::TryParse($value, [ref] $integer)) { $integer } else { [double] $value }
            }
        }
        if ($container -is [Collections.IList]) { $null = $container.Add($value) } else { $container.Add($name, $value) }
    }
    , $root[0]
}

function ConvertTo-JsonText($Value) {
    ConvertTo-Json -InputObject (ConvertTo-PlainValue $Value) -Depth 100 -Compress
}

# Only dictionaries, lists, text, numbers and booleans, with none of the properties that PowerShell attaches.
function ConvertTo-PlainValue($Value) {
    if ($null -eq $Value) { return $null }
    if ($Value -is [securestring]) { return [Net.NetworkCredential]::new('', $Value).Password }
    if ($Value -is [switch]) { return $Value.IsPresent }
    if ($Value -is [datetime]) { return $Value.ToString('o') }
    if ($Value.GetType().IsPrimitive -or $Value -is [decimal]) { return $Value }
    if ($Value -is [Collections.IList]) {
        $items = [Collections.ArrayList]::new()
        foreach ($item in $Value) { $null = $items.Add((ConvertTo-PlainValue $item)) }
        return , $items
    }
    $entries = [Collections.Specialized.OrderedDictionary]::new([StringComparer]::Ordinal)
    if ($Value -is [Collections.IDictionary]) {
        foreach ($entry in $Value.GetEnumerator()) { $entries["$($entry.Key)"] = ConvertTo-PlainValue $entry.Value }
    }
    elseif ($Value.PSObject.TypeNames[0] -like '*.PSCustomObject') {
        foreach ($entry in $Value.PSObject.Properties) { $entries[$entry.Name] = ConvertTo-PlainValue $entry.Value }
    }
    elseif ($Value -is [IO.FileSystemInfo]) { return $Value.FullName }
    else { return "$Value" }
    $entries
}
