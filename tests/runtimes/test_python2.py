"""On a machine without Python 2, a script either writes exactly what 2.7 writes, or is rejected."""

import subprocess

import pytest

from mapmill_jobs.core.errors import InvalidRequestError

INPUT = b"Caf\xc3\x89 no\xc2\xa0break, OK!\n\x1fa\x1cb \x85c\x1d\n\xe9t\xe9\tx\x0cy\r\n\n\\udc80 z"
LINE_LOOP_PREFIX = "import sys\nfor line in sys.stdin:\n    "
CONVERTIBLE_SCRIPTS = {
    "words": LINE_LOOP_PREFIX + "for word in line.strip().split(): print '%s\\t%s' % (word.lower(), len(word))",
    "strings": LINE_LOOP_PREFIX
    + "print line.rstrip(), line.lstrip().split(None, 1), line.splitlines(), line[:1].isspace(), line.title()",
    "unbound methods": LINE_LOOP_PREFIX + "print map(str.strip, line.split(',')), sorted(line), str.split(line)",
    "soft spaces": LINE_LOOP_PREFIX + "print 'k', '\\t', 1,\n    print line,\n    print\nprint 'a',\nprint 'b',",
    "writes": "import sys\nprint 'a',\nsys.stdout.write('b')\nprint 'c'\nprint >>sys.stdout, 1, 2\nprint (1, 2)",
    "containers": LINE_LOOP_PREFIX
    + "w = line.split(); print '%s %s' % (w, line), '%r' % line, `line`, str(w), '{0} {1}'.format(w, line), set(w[:1])",
    "bytes": LINE_LOOP_PREFIX + "print [ord(c) for c in line], chr(200), filter(str.isalpha, line), b'x' == 'x'",
    "patterns": "import re\n"
    + LINE_LOOP_PREFIX
    + r"print re.findall(r'\S+', line), re.split(r'(\W*)', line), re.sub('a*', '-', line),"
    + r" re.compile('(K)', re.I).sub(r'<\1>', line, 1), bool(re.match('c', line, re.I))",
    "translate": "import string\n"
    + LINE_LOOP_PREFIX
    + "print line.translate(None, string.punctuation), line.translate(string.maketrans('ab', 'xy')), string.letters",
    "old names": "import itertools, sys\nd = {1: 2}\nprint d.keys() + range(2), d.has_key(1), list(d.iteritems()), "
    "reduce(max, xrange(3)), 010, 5L, 1 <> 2, zip('a', 'b'), map(None, 'ab', 'c'), cmp(1, 2), raw_input(), "
    "itertools.imap(len, ['a']).next(), sys.maxint, sys.argv[1:], len(sys.argv[1])",
    "old syntax": "def f((a, b)):\n\tif a:\n            raise ValueError, b\ntry: f((1, 'x'))\n"
    "except ValueError, e: print e\nexit()",
    "numbers": "for text in ['1_0', ' 7 ', '\\x1c1']:\n  try: print map(int, [text])\n  except ValueError: print 'no'",
    "side files": "import helper, os\nprint helper.load(os.path.join(os.path.dirname(__file__), 'side.txt'))",
    "unprinted floats": "import math\nprint 7 // 2, int(math.sqrt(16) * 0.5), float('1.5') > 1, 2 ** 3",
    "print function": "from __future__ import print_function\nprint(1, '\\t', 2, end='')\nprint(0777)",
    "comments": "# coding: utf-8\n'''é'''\nprint [w for w in 'ab'] # é\nfor w in 'c': print w",
    "csv": "import csv, sys\nfor row in csv.reader(open('side.txt', 'rb')): csv.writer(sys.stdout).writerow(row)",
}


@pytest.mark.parametrize("source", CONVERTIBLE_SCRIPTS.values(), ids=CONVERTIBLE_SCRIPTS)
def test_converted_script_output_matches_python2(python2, harness, empty_path, source):
    helper = "def load(name):\n    print 'loading'\n    return open(name, 'rb').read().split()\n"
    harness.install_files({"mé.py": source + "\n", "helper.py": helper, "side.txt": INPUT})
    expected = subprocess.run(
        [python2, "-B", "mé.py", "é"], cwd=harness.files, input=INPUT, capture_output=True, check=True
    )

    assert harness.prepare("python2 mé.py").argv[0] != str(python2)
    assert harness.run_successfully("python2 mé.py é", INPUT) == expected.stdout


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("print 7 / 2", "`/` rounds down"),
        ("x /= 2", "`/` rounds down"),
        ("print round(x)", "`round`"),
        ("print hash('a')", "`hash`"),
        ("print 0.1 + x", "float"),
        ("y = float('1')", "float"),
        ("print x ** -1", "float"),
        ("from math import sqrt; print sqrt(x)", "float"),
        ("print 'é'", "non-ASCII literal"),
        (r"print '\xc2\xa0'", "non-ASCII literal"),
        ("print u'a'", "unicode"),
        ("print 'a'.encode('utf-8')", "`encode`"),
        ("import random", "`random`"),
        ("import string; string.lower('A')", "`string.lower`"),
        ("print sorted([1], cmp=cmp)", "comparing function"),
        ("print [x for x in 'a'], x", "list comprehension"),
    ],
)
def test_incompatible_construct_is_rejected(harness, empty_path, statement, reason):
    harness.install_files({"m.py": f"x = 1\nprint x\n{statement}\n"})
    with pytest.raises(InvalidRequestError, match=rf"m\.py, line 3, .*{reason}.*pyenv install 2\.7"):
        harness.check("m.py")


def test_incompatible_construct_in_imported_module_is_rejected(harness, empty_path):
    harness.install_files({"m.py": "import helper\nprint 1", "helper.py": "\nHALF = 1 / 2"})
    with pytest.raises(InvalidRequestError, match=r"helper\.py, line 2"):
        harness.check("m.py")


def test_a_converted_script_fails_at_its_own_line(confined_harness, empty_path):
    confined_harness.install_files({"mé.py": "import sys\nprint reduce(max, [1])\nint(sys.stdin.read())\n"})
    error = confined_harness.diagnose_failure("mé.py", b"NA")
    assert (error.script, error.line, error.source) == ("mé.py", 3, "int(sys.stdin.read())")
    assert "launchers" not in error.stderr
