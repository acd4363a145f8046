BEGIN { FS = ","; OFS = "\t" }
{ print $7, $2 }
