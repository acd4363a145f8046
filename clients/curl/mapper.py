"""Writes each word of the input with a count of 1, and says in the log how many it found."""

import re
import sys

found = 0
for line in sys.stdin:
    for word in re.findall(r"\w+", line.lower()):
        print(word, 1, sep="\t")
        found += 1
print(f"Found {found} words.", file=sys.stderr)
