"""HiveQL with expected results. tests/differential checks them against Spark SQL and its bundled Hive classes."""

import re
from pathlib import Path
from typing import NamedTuple

FILES = {
    "people/a.csv": "name,age,score,city,born\nann,31,1.5,paris,1990-01-31\nbob,25,2.25,rome,1996-02-29\n"
    "cy,\\N,-3.75,paris,\\N\ndee,x,1e10,,31/01/1990\n",
    "people/b.csv": "name,age,score,city,born\n"
    "eve,7.9,none,oslo,2014-12-01,extra\nfay,-7\nann,31,1.5,paris,1990-01-31\n",
    "cities/c.txt": "paris\1fr\0012100000\nrome\1it\0012800000\nlima\1pe\1\\N\n\\N\1zz\0015\n",
    "nested/n.txt": "1\1a\2b\2\\N\1x\0031\2y\0032\2x\0033\2z\1ann\0027\n2\1\1\1bob\n3\1\\N\1\\N\1\\N\n",
    "sales/day=2024-01-01/s": "tea\t1.10\t3\ncake\t2.555\t1\n",
    "sales/day=2024-01-02/s": "tea\t1.20\t2\npie\t123456\t1\ncake\t2.50\t4\n",
    "fields/f": "1\n 2\n+3\n4.7\n1e3\n0x10\n1_0\n3000000000\n\nTRUE\n-.5\n",
    "docs/d": "the cat the hat\nthe end\n",
    "quoted/q.csv": 'a,"b,c",1\n"say ""hi""",,x\n',
    "quoted/r.csv": r'''1,"pipe 3\" wide",7
2,"said \"go, now\" twice","and ""again"""
3,"a\\b\c","\\"
4,un\"quoted,"3\""
''',
    "log/l": "GET /a 200\nnonsense\nPUT /b 500\n",
}
TABLES = r"""
CREATE EXTERNAL TABLE people (name STRING, age INT, score DOUBLE, city STRING, born DATE)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION 'people' TBLPROPERTIES ('skip.header.line.count'='1');
CREATE EXTERNAL TABLE cities (city STRING, country STRING, size BIGINT) LOCATION 'cities';
CREATE EXTERNAL TABLE nested (id INT, tags ARRAY<STRING>, counts MAP<STRING,INT>, who STRUCT<name:STRING,n:INT>)
LOCATION 'nested';
CREATE EXTERNAL TABLE sales (item STRING, price DECIMAL(5,2), n INT) PARTITIONED BY (day STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' LOCATION 'sales';
MSCK REPAIR TABLE sales;
CREATE EXTERNAL TABLE ints (x INT) LOCATION 'fields';
CREATE EXTERNAL TABLE doubles (x DOUBLE) LOCATION 'fields';
CREATE EXTERNAL TABLE flags (x BOOLEAN) LOCATION 'fields';
CREATE EXTERNAL TABLE docs (line STRING) LOCATION 'docs';
CREATE EXTERNAL TABLE quoted (a STRING, b STRING, c STRING)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' LOCATION 'quoted';
CREATE EXTERNAL TABLE log (verb STRING, path STRING, status INT)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe' WITH SERDEPROPERTIES ('input.regex'='(\\w+) (\\S+) (\\d+)')
LOCATION 'log';
"""


class Case(NamedTuple):
    sql: str
    expected: str
    # The reference: `spark`; `hive`, if Spark calls Hive's class instead of its own function; or `none`.
    oracle: str


def _read_cases(name):
    """Parse `SQL => RESULT`, with ` | ` between rows and ` ~ ` between fields. A line `[oracle]` starts a section."""
    oracle, cases = "", []
    for entry in re.split(r"\n(?! )", Path(__file__).with_name(name).read_text()):
        if entry.startswith("["):
            oracle = entry.strip("[]")
        elif entry and not entry.startswith("#"):
            sql, _, result = re.sub(r"\n +", " ", entry).rpartition(" =>")
            rows = result.removeprefix(" ").replace(" ~ ", "\t").replace(" | ", "\n").replace("''", "")
            cases.append(Case(sql, rows + "\n", oracle))
    return cases


EXPRESSIONS = _read_cases("hive_expressions.txt")
QUERIES = _read_cases("hive_queries.txt")
