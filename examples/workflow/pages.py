"""From `VISITOR PAGE` lines to one count for each visit to a page."""

import sys

for line in sys.stdin:
    fields = line.split()
    if len(fields) == 2:
        print(f"LongValueSum:{fields[1]}\t1")
    else:
        print("reporter:counter:Lines,Bad,1", file=sys.stderr)
