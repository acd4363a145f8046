# What `aggregate` does with LongValueSum, for the shell.
BEGIN { FS = OFS = "\t" }
$1 "" != key { if (NR > 1) print substr(key, 14), total; key = $1; total = 0 }
{ total += $2 }
END { print substr(key, 14), total }
