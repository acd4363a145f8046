import sys

write = sys.stdout.write
for line in sys.stdin:
    for word in line.split():
        write(f"LongValueSum:{word}\t1\n")
