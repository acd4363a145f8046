"""Pig scripts, with what Apache Pig 0.18 stores for them. tests/differential checks that it still does."""

import re
from pathlib import Path
from typing import NamedTuple

FILES = {
    "people.tsv": "ann\t31\t1.5\tparis\nbob\t25\t2.25\trome\ncy\t\t-3.75\tparis\n\ndee\tx\t1e10\t\n"
    "\t40\t0.0005\trome\neve\t7.9\tnone\toslo\textra\nfay\t-7\nann\t31\t1.5\tparis\n",
    "cities.csv": "paris,fr,2100000\nrome,it,2800000\nlima,pe,\n,zz,5\nrome,va,800\n",
    "text.txt": 'the cat, the "hat" (and) the*bat\n\n  The end.  \n , \nZoë\tétait là\n',
    "numbers.txt": "1\n 2 \n+3\n4.7\n-5.5\n1e3\n7f\n0x10\n1_0\n3000000000\n1e30\nInfinity\ninf\n.5\n5.\nTRUE\n",
}
# Every case starts with these, and its result is the relation R.
LOADS = """
P = LOAD 'people.tsv' AS (name:chararray, age:int, score:double, city:chararray);
U = LOAD 'people.tsv' AS (name, age, score, city);
N = LOAD 'people.tsv';
C = LOAD 'cities.csv' USING PigStorage(',') AS (city:chararray, country:chararray, people:long);
T = LOAD 'text.txt' USING TextLoader() AS (line:chararray);
X = LOAD 'numbers.txt' AS (x);
"""


class Case(NamedTuple):
    script: str
    expected: str

    def normalize_output(self, output):
        """Pig guarantees row order only after ORDER, and no order within a bag."""

        def sort_bag(bag):
            return "{" + ",".join(sorted(re.findall(r"\(.*?\)", bag[0]))) + "}"

        lines = output.split("\n")
        if "-- in order" in self.script:
            return lines
        return sorted(re.sub(r"\{.*?\}", sort_bag, line) for line in lines)


def _iter_cases():
    text = Path(__file__).with_name("pig_cases.txt").read_text(encoding="utf-8")
    for name, script, expected in re.findall(r"(?ms)^=== (\w+)\n(.*?)^--- *\n(.*?)(?=^=== |\Z)", text):
        yield name, Case(script, expected)


CASES = dict(_iter_cases())
STORE = "STORE R INTO '{}' USING PigStorage('|');\n"
