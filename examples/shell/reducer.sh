#!/bin/sh
# Counts each word. Lines arrive sorted, so equal words are adjacent.
uniq -c | while read -r count word; do
    printf '%s\t%s\n' "$word" "$count"
done
