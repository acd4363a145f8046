import sys

write = sys.stdout.write
for line in sys.stdin:
    fields = line.split(",")
    write(f"{fields[1]}\t{fields[0]}\n")
