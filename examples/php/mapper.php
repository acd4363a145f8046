<?php
// Writes each word of the input with a count of 1.
while (($line = fgets(STDIN)) !== false) {
    preg_match_all('/[a-z]+/', strtolower($line), $found);
    foreach ($found[0] as $word) {
        echo "$word\t1\n";
    }
}
