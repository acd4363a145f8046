# Lines as objects, by a schema such as 'word, count:long'. The names of types are those of mapmill_common.schemas.

$script:ColumnTypes = [ordered] @{
    string  = 'str', 'text', 'chararray', 'varchar'
    long    = 'int', 'integer', 'bigint'
    double  = @('float')
    boolean = @('bool')
}

# Name -> type, in order.
function Read-Schema([string] $Text) {
    $columns = [ordered] @{}
    foreach ($entry in ($Text.Trim() -replace '^\(|\)$').Split(',')) {
        if ($entry -notmatch '^\s*([^\W\d]\w*)\s*(?::\s*(\w+)\s*)?$') {
            throw (New-ErrorRecord "'$($entry.Trim())' is not a column. Write a schema like 'word, count:long'.")
        }
        $name, $typeName = $Matches[1], $Matches[2]
        if (-not $typeName) { $typeName = 'string' }
        $type = @($ColumnTypes.Keys).Where({ $typeName -eq $_ -or $typeName -in $ColumnTypes[$_] })
        if (-not $type) {
            throw (New-ErrorRecord "There is no type '$typeName'. Use one of: $($ColumnTypes.Keys -join ', ').")
        }
        if ($columns.Contains($name)) {
            throw (New-ErrorRecord "The schema names '$name' twice. Give each column its own name.")
        }
        $columns[$name] = $type[0]
    }
    $columns
}

# Column index -> the text that represents null in that string column, from the columns of a query's summary.
function Get-NullTexts([object[]] $SummaryColumns) {
    $nullTexts = @{}
    for ($i = 0; $i -lt $SummaryColumns.Length; $i++) {
        $name, $nullTexts[$i] = $SummaryColumns[$i]['name'], $SummaryColumns[$i]['null']
        if ($SummaryColumns[$i]['ambiguous']) {
            throw (New-ErrorRecord ("The column '$name' holds both nulls and the word $($nullTexts[$i]), which look " +
                    "the same. Tell them apart in the query, as with coalesce($name, '?')."))
        }
    }
    $nullTexts
}

# Takes arrays of lines. Outputs the lines, or with $Columns an object for each. $Source names them in an error.
# With -JsonArrays, each line is a JSON array of strings and nulls.
function ConvertFrom-Lines(
    [Collections.IDictionary] $Columns, [string] $Separator, [string] $Source, [hashtable] $NullTexts, [switch] $JsonArrays
) {
    begin {
        # A column may be called Keys or Count.
        if ($Columns) { $names, $types = @($Columns.PSBase.Keys), @($Columns.PSBase.Values) }
        $skipsBlanks = $Columns -and $names.Length -gt 1 -and -not ($NullTexts -and $NullTexts.Count)
        $separators, $lineNumber = [string[]] $Separator, 0
        $invariant = [cultureinfo]::InvariantCulture
        $integerStyle, $floatStyle = [Globalization.NumberStyles]::Integer, [Globalization.NumberStyles]::Float
        $booleans = @{ true = $true; false = $false; '1' = $true; '0' = $false }
        $specialDoubles = @{}
        foreach ($sign in '', '+', '-') {
            $specialDoubles["${sign}inf"] = $specialDoubles["${sign}infinity"] = [double]::PositiveInfinity * "${sign}1"
            $specialDoubles["${sign}nan"] = [double]::NaN
        }
        $longValue, $doubleValue = [long] 0, [double] 0
    }
    process {
        if (-not $Columns) { return $_ }
        foreach ($line in $_) {
            $lineNumber++
            # A script's bare print leaves a blank line, which is a record only with one column or in a query's output.
            if ($skipsBlanks -and $line -cmatch '^ *\t?\z') { continue }
            # A line that a script wrote with no tab is stored with one at its end.
            if ($Separator -ne "`t") { $line = $line -creplace '\t\z' }
            $values = if ($JsonArrays) { , (ConvertFrom-JsonText $line).ToArray() }
            else { , $line.Split($separators, [StringSplitOptions]::None) }
            if ($values.Length -ne $names.Length -and ($values.Length -ne $names.Length + 1 -or $values[-1])) {
                throw (New-ErrorRecord ("Line $lineNumber of $Source has $($values.Length) fields, and the schema has " +
                        "$($names.Length): '$($line -replace '(?<=^.{200}).+')'. " +
                        'Name every column, or give the right -Separator.'))
            }
            $record = [ordered] @{}
            for ($i = 0; $i -lt $names.Length; $i++) {
                $value, $type = $values[$i], $types[$i]
                if ($type -ne 'string') {
                    # Not by a cast, which would round 1.5 and read 1,5 as 15.
                    $text = "$value".Trim()
                    if ($type -eq 'long' -and [long]::TryParse($text, $integerStyle, $invariant, [ref] $longValue)) {
                        $value = $longValue
                    }
                    elseif ($type -eq 'double' -and [double]::TryParse($text, $floatStyle, $invariant, [ref] $doubleValue)) {
                        $value = $doubleValue
                    }
                    elseif ($type -eq 'double' -and $specialDoubles.ContainsKey($text)) { $value = $specialDoubles[$text] }
                    elseif ($type -eq 'boolean' -and $booleans.ContainsKey($text)) { $value = $booleans[$text] }
                    elseif (-not $text -or $text -cin '\N', 'NULL') { $value = $null }
                    else {
                        throw (New-ErrorRecord ("Line $lineNumber of ${Source}: '$($value -replace '(?<=^.{80}).+')' " +
                                "is not a $type, as '$($names[$i])' must be. Read it as a string."))
                    }
                }
                elseif ($NullTexts -and $value.Equals($NullTexts[$i])) { $value = $null }
                $record[$names[$i]] = $value
            }
            [pscustomobject] $record
        }
    }
}
