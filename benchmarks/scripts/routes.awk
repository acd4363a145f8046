BEGIN { FS = ","; OFS = "\t" }
{ print $4 "-" $5, $1, $7 }
