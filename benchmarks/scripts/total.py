import sys

current, total = None, 0
for line in sys.stdin:
    key, count = line.split("\t")
    if key != current:
        if current is not None:
            sys.stdout.write(f"{current}\t{total}\n")
        current, total = key, 0
    total += int(count)
if current is not None:
    sys.stdout.write(f"{current}\t{total}\n")
