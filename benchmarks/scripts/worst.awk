# Each route's delays come in falling order, so the first is its worst.
BEGIN { FS = OFS = "\t" }
$1 != route { route = $1; print $1, $2 }
