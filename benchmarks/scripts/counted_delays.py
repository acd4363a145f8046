import sys

for line in sys.stdin:
    fields = line.split(",")
    sys.stdout.write(f"{fields[1]}\t{fields[0]}\n")
    sys.stderr.write(f"reporter:counter:flights,{fields[1]},1\n")
