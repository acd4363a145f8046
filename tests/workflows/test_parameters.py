"""A substituted parameter value is never parsed as syntax."""

import os
import subprocess

import pytest

from mapmill_common.commands import split_command
from mapmill_jobs.core.errors import InvalidRequestError
from mapmill_jobs.workflows.conditions import Condition
from mapmill_jobs.workflows.references import ReferenceScope
from mapmill_jobs.workflows.substitution import apply_parameters
from tests.workflows.support import build_shell_spec

SPECIAL_VALUES = [
    "plain",
    "two  words",
    "it's",
    'a "b"',
    "'\";",
    "$(echo no) `echo no` $HOME",
    "*",
    "a\nb",
    "back\\",
    "${v}",
    "é",
    "",
]


def render_spec(value, **fields):
    return apply_parameters(fields, {"v": value})


def capture_stdout(argv, spec):
    env = os.environ | spec.get("env", {})
    return subprocess.run(argv, env=env, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "line",
    [
        "printf [%s] ${v}",
        'printf [%s] "${v}"',
        "printf [%s] '${v}'",
        "none=; printf [%s] $none${v}",
        'printf [%s] "$(printf %s ${v})"',
        '# it\'s a comment\nx=${v}; printf [%s] "$x"',
        "true \"it's # \\\"\" 'a\\'; printf [%s] ${v}",
    ],
)
def test_value_is_preserved_in_shell_command(line):
    for value in SPECIAL_VALUES:
        spec = render_spec(value, kind="shell", command=line)
        assert capture_stdout(["bash", "-c", spec["command"]], spec) == f"[{value}]"


@pytest.mark.parametrize("mapper", ["sh -c 'printf [%s] ${v}'", "sh -c \"printf [%s] '${v}'\""])
def test_value_is_preserved_in_inline_shell_mapper(mapper):
    for value in SPECIAL_VALUES:
        spec = render_spec(value, mapper=mapper)
        assert capture_stdout(split_command(spec["mapper"]), spec) == f"[{value}]"


@pytest.mark.parametrize("value", ["two words", "it's", 'a "b"', "; rm"])
def test_value_is_one_word_in_streaming_command(value):
    spec = render_spec(value, mapper="awk -v x=${v} -f a.awk '${v} '")
    assert split_command(spec["mapper"]) == ["awk", "-v", f"x={value}", "-f", "a.awk", f"{value} "]


@pytest.mark.parametrize(
    ("value", "fields"),
    [
        ("", {"mapper": "grep ${v}"}),
        ("'\"", {"mapper": "grep ${v}"}),
        ("1; print 2", {"mapper": "awk -F , '$1 > ${v}'"}),
        ("1); exit(", {"mapper": "python3 -c 'print(${v})'"}),
        ("b/g", {"mapper": "sed s/a/${v}/"}),
        ("a; b", build_shell_spec("ls | xargs sh -c 'echo ${v}'")),
        ("a; b", build_shell_spec("eval echo ${v}")),
        ("a b", build_shell_spec("echo $((1 + ${v}))")),
        ("a b", build_shell_spec("python3 <<EOF\nprint(${v})\nEOF")),
        ("1 OR 1=1", {"kind": "hive", "script": "SELECT * FROM t WHERE n = ${v}"}),
        ("a; b", {"kind": "hive", "script": "SELECT TRANSFORM (a) USING 'grep ${v}' FROM t"}),
        ("a'b", {"kind": "hive", "script": "SELECT '${x}'", "variables": {"x": "${v}"}}),
        ("", {"kind": "hive", "script": "INSERT OVERWRITE DIRECTORY 'out/${v}' SELECT 1"}),
        ("*", {"kind": "pig", "script": "a = LOAD 'logs/${v}';"}),
        ("a'b", {"kind": "pig", "script": "a = LOAD '$v';", "parameters": {"v": "x"}}),
        ("1 or true", {"kind": "query", "steps": [{"where": "n > ${v}"}]}),
        *[(value, {"output": "out/${v}"}) for value in ("", " ", "/", ".", "./", "..", "a/../b")],
        ("", {"properties": {"mapred.output.dir": "out/${v}"}}),
    ],
)
def test_value_that_cannot_be_escaped_is_rejected(value, fields):
    with pytest.raises(InvalidRequestError, match=r"\$\{v\} is "):
        render_spec(value, **fields)


def test_unquoted_query_value_is_number_or_identifier():
    script = "SELECT 1-${n} FROM ${t} -- it's ${n}\nWHERE a = '${t}'"
    spec = apply_parameters({"kind": "hive", "script": script}, {"n": "-5", "t": "db.t"})
    assert spec["script"] == "SELECT 1- -5 FROM db.t -- it's n\nWHERE a = 'db.t'"


def test_script_variables_and_escapes_are_not_substituted():
    line = "echo ${HOME} ${own} ${x:-y} ${#x} $x $${x} $${v}"
    assert render_spec("1", **build_shell_spec(line, env={"own": "1"}))["command"] == line.replace("$$", "$")
    script = "SET hivevar:x=1; SELECT ${hivevar:v}, ${x}, ${hiveconf:a.b}"
    assert render_spec("1", kind="hive", script=script)["script"] == script
    for fields in (build_shell_spec("echo ${x}"), build_shell_spec("echo ${v%.txt}"), {"input": "${HOME}"}):
        with pytest.raises(InvalidRequestError, match=r"cannot be resolved.*write \$\$\{"):
            render_spec("1", **fields)


def test_time_references_are_shifted_and_formatted():
    fields = {"parameters": {"day": "${time-1d:%F}"}, "input": "${time:%Y/%m/%d}", "name": "${day} ${time+2h}"}
    spec = apply_parameters(fields, {"time": "2030-03-01T00:30:00+01:00"})
    assert spec == {"input": "2030/03/01", "name": "2030-02-28 2030-03-01T02:30:00+01:00"}


def test_parameter_without_default_is_required():
    with pytest.raises(InvalidRequestError, match="'day' has no default"):
        apply_parameters({"parameters": {"day": None}}, {})


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ("${v} > 9", "10", True),
        ("0 < ${v} / 4 <= 0.25", "1", True),
        ("'${v}' == 'full'", "x' or 'a", False),
        ("${v} == 'full'", "1 or true", False),
        ("${v}", "false", False),
        ("not ${v}", "", True),
        ("${v} >= '2030-01-01'", "2030-02-01", True),
    ],
)
def test_condition_treats_value_as_data(condition, value, expected):
    assert Condition(condition).evaluate(ReferenceScope({"v": value})) == expected


@pytest.mark.parametrize("condition", ["len(${v})", "${v} ** 9", "${v}.real", "${v} = 1", "a > ${v}", "1 > 0"])
def test_condition_rejects_unsupported_syntax(condition):
    with pytest.raises(InvalidRequestError, match="cannot be read"):
        Condition(condition)


def test_value_in_input_is_not_glob_or_list(harness):
    for path in ("a", "b", "logs/x, {y} [*]/1.txt", "logs/x/1.txt"):
        harness.write_file(path, path + "\n")
    job = harness.run_workflow({"a": build_shell_spec("cat", input="logs/${v}/*.txt")}, parameters={"v": "x, {y} [*]"})
    assert harness.read_output(job) == "logs/x, {y} [*]/1.txt\n"
    for value in ("a,b", "{a,b}", "?", "[ab]"):
        with pytest.raises(InvalidRequestError, match="does not exist"):
            harness.submit_workflow({"a": build_shell_spec("cat", input="${v}")}, parameters={"v": value})


def test_value_is_preserved_in_every_query_language(harness):
    value = 'it\'s "$x" ${y}; \\ -- z'
    harness.write_file("rows", f"{value}\t1\nother\t2\n")
    table = "CREATE EXTERNAL TABLE t (w STRING, n INT) "
    table += "ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' LOCATION '${copy.output}';"
    pig = "a = LOAD '${copy.output}' AS (w:chararray, n:int); b = FILTER a BY w == '${v}';"
    pig += "c = FOREACH b GENERATE n; STORE c INTO 'pig';"
    fluent = {"schema": "w, n:long", "delimiter": "\t", "steps": [{"where": "w == '${v}'"}, {"select": "n"}]}
    steps = {
        "copy": {"input": "rows", "mapper": "cat", "reducers": "${none}"},
        "hive": {"kind": "hive", "script": table + "SELECT n FROM t WHERE w = '${v}'"},
        "pig": {"kind": "pig", "script": pig},
        "query": {"kind": "query", "input": "${copy.output}", **fluent},
        "all": build_shell_spec("cat", input=["${hive.output}", "${pig.output}", "${query.output}"]),
    }
    assert harness.read_output(harness.run_workflow(steps, parameters={"v": value, "none": 0})) == "1\n1\n1\n"
    assert harness.read_files("pig")
