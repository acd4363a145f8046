import json
import re

import pytest

from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.runtimes import compiler_runner
from tests.support.programs import require_program

ECHO = "function map(key, value, context) { context.write(key, value) }"
JOIN = "var reduce = function (key, values, context) { context.write(key, [...values].join('|')) }"


def test_a_file_with_both_functions_is_mapper_and_reducer(confined_harness, empty_path):
    confined_harness.install_files({"both é.js": f"{ECHO}\n{JOIN}", "map.js": f"{ECHO} // reduce = 1"})
    map_and_reduce, map_only = confined_harness.prepare("both é.js"), confined_harness.prepare("map.js")
    assert (map_and_reduce.needs_offsets, map_and_reduce.defines_reduce, map_only.defines_reduce) == (True, True, False)
    assert confined_harness.start(map_and_reduce, b"0\ta\tb\n4\t\n").stdout == b"0\ta\tb\n4\t\n"
    assert not confined_harness.prepare("both é.js", "reducer").needs_offsets


def test_the_key_is_a_number(harness):
    harness.install_files({"m.js": "const map = (key, value, context) => context.write(key + 1, typeof value)"})
    assert harness.run_successfully("m.js", b"8589934592\ta\n") == b"8589934593\tstring\n"


@pytest.mark.parametrize(
    ("input_format", "stdin", "expected"),
    [
        ("csv", b'0\ta,"x\n\t1\ty"\n9\tb\n', [[0, 'a,"x\n1\ty"'], [9, "b"]]),
        ("key_value", b"k\ta\tb\n\t\n", [["k", "a\tb"], ["", ""]]),
        ("whole_file", b"1\ta\r\nb", [[0, "1\ta\r\nb"]]),
    ],
)
def test_map_gets_whole_records_in_every_input_format(harness, input_format, stdin, expected):
    harness.install_files({"m.js": "function map(key, value, context) { context.write(JSON.stringify([key, value])) }"})
    output = harness.run_successfully("m.js", stdin, env={"MAPMILL_INPUT_FORMAT": input_format})
    assert [json.loads(line) for line in output.splitlines()] == expected


def test_line_without_offset_fails_the_mapper(harness):
    assert "its offset" in harness.install_files({"m.js": ECHO}).diagnose_failure("m.js", b"0\ta\nb\tc\n").message


def test_bytes_are_preserved_across_block_boundaries(harness):
    lines = [b"caf\xe9 \0\xff", "é😀".encode() * 200_000, b"", *(b"%d\xf0\x9f\x98\x80" % n for n in range(50_000))]
    records = b"".join(b"7\t" + line + b"\n" for line in lines)
    assert harness.install_files({"m.js": ECHO}).run_successfully("m.js", records) == records


def test_lone_surrogate_is_written_as_replacement_character(harness):
    harness.install_files({"m.js": "function map(k, v, c) { c.write(v[0], v.length) }"})
    assert harness.run_successfully("m.js", "0\t😀\n".encode()).decode() == "\ufffd\t2\n"


def test_keys_are_grouped_exactly(harness):
    records = b"\t0\na\t1\na\t2\t3\na\nab\t\nb\tlong enough to search\nb\tlast"
    assert harness.install_files({"r.js": JOIN}).run_successfully("r.js", records, "reducer") == (
        b"\t0\na\t1|2\t3|\nab\t\nb\tlong enough to search|last\n"
    )


def test_values_stream_and_unread_ones_are_skipped(harness):
    source = """function reduce(key, values, context) {
      let count = 0;
      while (key !== "skip" && values.hasNext() && values.hasNext()) count += values.next().length;
      context.write(key, count);
    }"""
    records = b"huge\tab\n" * 1_000_000 + b"skip\t1\n" * 100_000 + b"z\t1\n"
    assert (
        harness.install_files({"r.js": source}).run_successfully("r.js", records, "combiner")
        == b"huge\t2000000\nskip\t0\nz\t1\n"
    )


def test_script_has_process_console_and_counters(harness):
    source = """const suffix = process.env.SUFFIX.toUpperCase() + process.argv[2];
    exports.map = (key, value, context) => {
      console.log("seen", { value });
      context.getCounter("g", "lines").increment(2);
      context.write(value + suffix);
      context.write(null, 0.5);
    }"""
    result = harness.start(
        harness.install_files({"m.js": source}).prepare("node m.js !"), b"0\ta\n2\tb\n", {"SUFFIX": "x=y"}
    )
    assert result.stdout == b"aX=Y!\n0.5\nbX=Y!\n0.5\n"
    assert re.findall("seen .*", result.stderr) == ['seen {"value":"a"}', 'seen {"value":"b"}']
    assert sum(map(int, re.findall("reporter:counter:g,lines,(.*)", result.stderr))) == 4


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("m.js", "process.stdin.pipe(process.stdout)"),
        ("m.js", "function map(text) { process.stdout.write(text) }\nprocess.stdin.on('data', map)"),
        ("m.js", "const map = new Map([[1, require('fs').readFileSync(0)]]); process.stdout.write(map.get(1))"),
        ("m.mjs", "import { stdin, stdout } from 'process'; stdin.pipe(stdout)"),
    ],
)
def test_a_script_that_reads_its_own_input_runs_on_node(harness, name, source):
    require_program("node")
    assert harness.install_files({name: source}).run_successfully(name, b"hi\n") == b"hi\n"
    assert not harness.prepare(name).needs_offsets


@pytest.mark.parametrize("first_line", [ECHO, "process.stdin.resume()"], ids=["v8", "node"])
def test_syntax_error_is_rejected_with_its_line(harness, first_line):
    require_program("node")
    with pytest.raises(InvalidRequestError, match=r"syntax error at my job\.js, line 3: .*The line is: f\(1;"):
        harness.install_files({"my job.js": f"{first_line}\n\nf(1;\n"}).check("my job.js")


@pytest.mark.parametrize(("source", "role"), [(ECHO, "reducer"), (JOIN, "mapper"), ("async " + ECHO, "mapper")])
def test_script_without_function_for_its_role_is_rejected(harness, source, role):
    with pytest.raises(InvalidRequestError, match=f"is the {role}, but defines no ordinary function"):
        harness.install_files({"m.js": source}).check("m.js", role)


@pytest.mark.parametrize(
    ("source", "name", "expected_name"),
    [
        (ECHO.replace("map", "mapper"), "mapper", "map"),
        ("const Map1 = (k, v, c) => c.write(v, 1)", "Map1", "map"),
        (f"{ECHO}\n{JOIN.replace('reduce', 'reducer')}", "reducer", "reduce"),
    ],
)
def test_misnamed_function_is_rejected(harness, source, name, expected_name):
    with pytest.raises(
        InvalidRequestError, match=f"function {name}, which nothing would call. Name it {expected_name},"
    ):
        harness.install_files({"m.js": source}).check("m.js")


def test_a_helper_may_be_called_reducer(harness):
    source = """const reducer = (sum, n, at) => sum + n;
    function map(key, value, context) { context.write(value, [1, 2].reduce(reducer)) }"""
    assert harness.install_files({"m.js": source}).run_successfully("m.js", b"0\ta\n") == b"a\t3\n"


def test_script_that_times_out_while_loading_is_rejected(harness, monkeypatch):
    monkeypatch.setattr(compiler_runner, "INSPECT_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(InvalidRequestError, match="endless loop"):
        harness.install_files({"m.js": f"{ECHO}\nfor (;;);"}).check("m.js")
