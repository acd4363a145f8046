"""Adds up the counts of each word. Lines arrive sorted, so equal words are adjacent."""

import sys
from itertools import groupby

for word, pairs in groupby((line.split("\t") for line in sys.stdin), key=lambda pair: pair[0]):
    print(word, sum(int(count) for _, count in pairs), sep="\t")
