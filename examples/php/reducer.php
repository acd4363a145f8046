<?php
// Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
[$current, $total] = [null, 0];
while (($line = fgets(STDIN)) !== false) {
    [$word, $count] = explode("\t", $line);
    if ($word !== $current) {
        if ($current !== null) echo "$current\t$total\n";
        [$current, $total] = [$word, 0];
    }
    $total += (int) $count;
}
if ($current !== null) echo "$current\t$total\n";
