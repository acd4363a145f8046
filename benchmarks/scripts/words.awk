{ for (field = 1; field <= NF; field++) print $field "\t1" }
