"""Sums each word's counts. Lines arrive sorted, so equal words are adjacent."""

import sys
from itertools import groupby
from operator import itemgetter

pairs = (line.split("\t") for line in sys.stdin)
for word, group in groupby(pairs, key=itemgetter(0)):
    print(word, sum(int(count) for _, count in group), sep="\t")
