"""Writes each word of the input with a count of 1."""

import re
import sys

for line in sys.stdin:
    for word in re.findall("[a-z]+", line.lower()):
        sys.stdout.write(f"{word}\t1\n")
