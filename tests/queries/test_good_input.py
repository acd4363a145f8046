"""Ordinary tables, which the checks for ambiguous input must not reject or alter."""

import pytest

from mapmill_jobs.core.errors import InvalidRequestError, JobError

WORDS = "Total\t1\nall\t1\nsum\t2\ntotal\t4\nzoo\t1\n"
MANY_ROWS = "".join(f"firm number {number:040},{number % 90 + 1}\n" for number in range(6000))


def run_query(bench, content, *steps, name="table.csv", **fields):
    bench.put_file(name, content)
    output = bench.run_job(kind="query", input=name, steps=list(steps), **fields)
    assert bench.last_outcome.summary["unreadable"]["rows"] == 0
    return output


@pytest.mark.parametrize("name", ["counts/part-00000", "counts.tsv", "counts.txt"])
@pytest.mark.parametrize("schema", [None, "word, count:long"])
def test_word_count_keeps_words_total_and_sum(query_harness, name, schema):
    assert run_query(query_harness, WORDS, name=name, schema=schema) == WORDS


def test_script_output_keeps_row_labelled_total(query_harness):
    rows = "a\t1\nb\t1\nTotal\t2\n"
    assert run_query(query_harness, rows, {"map_reduce": "cat", "schema": "word, n:long"}, {"sum": "n"}) == "4\n"


@pytest.mark.parametrize(
    "content",
    [
        "word,n\n" + WORDS.replace("\t", ","),
        "firm,n\nShell,380\nTotal,200\nBP,240\n",
        "name,city\nann,rome\nbob,oslo\n",
        "who,when\nann,2024-05-01\nbob,2024-06-17\n",
        "firm,rank,n\nShell,1,380\nBP,2,240\nTotal,3,200\nEni,4,90\n",
        f"firm,n\n{MANY_ROWS}Total,200\n{MANY_ROWS}",
        "name,n\na,1\nb,2\nc,3\n",
        "n\n1\n2\n3\n6\n",
        "i,fibonacci\n1,1\n2,1\n3,2\n4,3\n5,5\n6,8\n",
        "day,n,total\nMon,1,1\nTue,2,3\nWed,3,6\nThu,6,12\n",
        "name,n\na,1\nb,1\nc,1\n,3\nd,2\n",
        "name,n,other\na,1,\nb,1,\nc,,227\n,,228\n",
        "n\nunknown\n1\n2\n",
        "name,version\na,1.1\nb,1.10\nc,1.500\n",
        "id,zip\n9007199254740993,02134\n9007199254740995,10001\n",
    ],
    ids=lambda content: content[:30],
)
def test_all_rows_are_preserved(query_harness, content):
    assert run_query(query_harness, content) == content.partition("\n")[2].replace(",", "\t")


def test_fixed_width_codes_can_be_sorted(query_harness):
    assert (
        run_query(query_harness, "zip,n\n94110,1\n02134,2\n10001,3\n", {"order_by": "zip"}, {"select": "n"})
        == "2\n3\n1\n"
    )


@pytest.mark.parametrize("delimiter", ",\t|")
def test_measurements_may_have_three_decimals(query_harness, delimiter):
    rows = "part,mm,kg\na,1.500,2.000\nb,12.250,0.125\n".replace(",", delimiter)
    assert run_query(query_harness, rows, {"sum": "mm"}) == "13.75\n"


def test_ambiguous_number_fails_only_query_that_uses_it(query_harness):
    rows = "part;mm;n\na;1.500;2\nb;12.250;3\n"
    assert run_query(query_harness, rows, {"sum": "n"}) == "5\n"
    with pytest.raises(JobError, match="could hold a decimal mark"):
        run_query(query_harness, rows, {"sum": "mm"})


@pytest.mark.parametrize("schema", [None, "land, n:long", "land, n:double"])
def test_missing_value_marker_is_null_and_not_reported(query_harness, schema):
    missing_markers = ["NA", "NaN", "nan", "<NA>", "N/A", "#N/A", "NULL", "None", "\\N", "-", ""]
    rows = "land,n\nNA,2\n" + "".join(f"NA,{marker}\n" for marker in missing_markers)
    steps = {"group_by": "land"}, {"select": "land, count(*), count(n), (long) sum(n)"}
    assert run_query(query_harness, rows, *steps, schema=schema) == "NA\t12\t1\t2\n"


def test_r_row_names_are_a_column(query_harness):
    assert (
        run_query(query_harness, '"kg","pig"\n"1",26.5,7\n"2",27,8\n', {"select": "sum(kg), max(pig)"}) == "53.5\t8\n"
    )


def test_header_narrower_than_most_rows_is_rejected(query_harness):
    rows = "name,n\na,1,x\nb,2,y\n"
    with pytest.raises(InvalidRequestError, match="has 2 names, and most rows have more fields"):
        run_query(query_harness, rows)
    assert run_query(query_harness, rows, {"sum": "n"}, header=True) == "3\n"


def test_single_year_in_first_row_is_ambiguous_header(query_harness):
    with pytest.raises(InvalidRequestError, match="could be the header or data"):
        run_query(query_harness, "the,1987\nof,1200\n", {"sum": "$1"})
    assert run_query(query_harness, "the,1987\nof,1200\n", {"sum": "$1"}, header=False) == "3187\n"
    assert run_query(query_harness, "city,2024\nrome,5\n", {"sum": "`2024`"}) == "5\n"
