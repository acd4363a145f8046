"""Edge cases of Hadoop's behaviour that the conformance cases omit, and the intended differences."""

import gzip

import pyarrow as pa
import pytest

from mapmill_jobs.core.errors import InvalidRequestError, JobError
from mapmill_jobs.streaming.config import ShuffleConfig
from mapmill_jobs.streaming.shuffle.key_fields import KeyFields
from mapmill_jobs.streaming.shuffle.partition import compute_partitions

HADOOP_LIB_PACKAGE = "org.apache.hadoop.mapred.lib."
FIELD_SELECTION_CLASS = HADOOP_LIB_PACKAGE + "FieldSelectionMapReduce"
COMPARATOR = HADOOP_LIB_PACKAGE + "KeyFieldBasedComparator"
KEY_VALUE_SEPARATOR = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"


def get_parts(job):
    return [data for name, data in job.files.items() if name.startswith("part-")]


# As Hadoop does


@pytest.mark.parametrize(
    ("separator", "data", "fields", "expected"),
    [
        ("::", b"a:b::c\n", {}, b"a\tb::c\n"),
        ("þ", b"a\xfeb\n", {}, b"a\tb\n"),
        ("þ", b"a\xfeb\n", {"encoding": "latin-1"}, b"a\tb\n"),
    ],
)
def test_key_value_input_is_split_at_one_byte(run_job, separator, data, fields, expected):
    job = run_job(data, input_format="key_value", properties={KEY_VALUE_SEPARATOR: separator}, **fields)
    assert job.output == expected
    assert any("splits only at the byte" in note for note in job.notes) == (not fields)


@pytest.mark.parametrize(("glob", "times"), [("in/{a,a*}", 1), ("{in/a,in/a*}", 2), ("in/a,in/a*", 2)])
def test_alternatives_within_one_name_match_a_file_once(run_job, glob, times):
    assert run_job({"a": b"x\n"}, input=glob).output == b"x\t\n" * times


def test_a_zero_byte_bzip2_file_is_empty(run_job):
    assert get_parts(run_job({"a.bz2": b""})) == [b""]


def test_zero_partition_fields_override_partitioner_options(run_job):
    properties = {"num.key.fields.for.partition": "0", "mapreduce.partition.keypartitioner.options": "-k2,2"}
    job = run_job(b"a\nb\n", partitioner="KeyFieldBasedPartitioner", reducers=2, properties=properties)
    assert get_parts(job) == [b"b\t\n", b"a\t\n"]


@pytest.mark.parametrize(
    ("partitioner", "expected"),
    [
        ("HashPartitioner", [b"0\ta\n", b"", b"2\tb\n", b"", b""]),
        ("KeyFieldBasedPartitioner", [b"2\tb\n", b"", b"", b"0\ta\n", b""]),
    ],
)
def test_offsets_as_keys_follow_the_partitioner(run_job, partitioner, expected):
    assert get_parts(run_job(b"a\nb\n", mapper="IdentityMapper", partitioner=partitioner, reducers=5)) == expected


def test_an_offset_past_4_gib_is_partitioned_by_its_low_bits():
    config = ShuffleConfig(7, "offset", (), (), b"\t", 1)
    assert compute_partitions(KeyFields(pa.array([b"%d" % (2**32 + 2)]), b"\t"), config).tolist() == [2]


@pytest.mark.parametrize(
    ("role", "spec", "data", "expected"),
    [
        ("reducer", "1,0:", b"a\tb\n", b"b\ta\n"),
        ("reducer", ":1-", b"a\tb\tc\n", b"b\tc\n"),
        ("mapper", "1:", b"a\tb\n", b"b\t\n"),
        ("mapper", "0:1,0-", b"\n", b"\t\t\n"),
    ],
)
def test_field_selection_with_missing_key_or_value_spec(run_job, role, spec, data, expected):
    side = {"mapper": "map", "reducer": "reduce"}[role]
    job = run_job(data, properties={f"{side}.output.key.value.fields.spec": spec}, **{role: FIELD_SELECTION_CLASS})
    assert job.output == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5f", " +2D ", "1e1", ".5", "1."], "15.0"),
        (["1e999", "1"], "Infinity"),
        (["-Infinity", "1"], "-Infinity"),
        (["Infinity", "-Infinity"], "NaN"),
    ],
)
def test_aggregate_reads_doubles_as_java_does(run_job, values, expected):
    data = "".join(f"DoubleValueSum:x\t{value}\n" for value in values)
    assert run_job(data, reducer="aggregate").output == f"x\t{expected}\n".encode()


@pytest.mark.parametrize("value", ["nan", "inf", "1ff", "f", "1.2.3e1", ""])
def test_aggregate_rejects_values_that_java_cannot_parse_as_double(run_job, value):
    with pytest.raises(JobError, match=f"'{value}' is not a number"):
        run_job(f"DoubleValueSum:x\t{value}\n", reducer="aggregate")


def test_property_can_reference_per_task_property(run_job):
    properties = {"my.name": "${mapred.task.partition} of ${mapreduce.job.reduces} ${unknown}"}
    job = run_job(b"x\n", mapper="printenv my_name", reducers=1, properties=properties)
    assert job.output == b"0 of 1 ${unknown}\t\n"


def test_properties_set_map_and_reduce_environment_variables(run_job):
    properties = {
        "mapred.child.env": "A=child",
        "mapreduce.map.env": "A=1, B=2,PATH=$PATH:/cluster",
        "mapreduce.map.env.B": "x,y",
    }
    job = run_job(b"", mapper="sh -c 'cat; echo $A $B'", reducer="sh -c 'cat; echo $A $B'", properties=properties)
    assert job.output == b"1 x,y\t\nchild\t\n"
    assert len(job.notes) == 1
    assert "mapreduce.map.env has no effect where" in job.notes[0]


def test_builtin_class_can_be_set_by_property(run_job):
    properties = {"mapred.reducer.class": HADOOP_LIB_PACKAGE + "aggregate.ValueAggregatorReducer"}
    assert run_job(b"LongValueSum:x\t2\n" * 2, properties=properties).output == b"x\t4\n"


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("mapred.reducer.class", "com.example.Reduce", "com.example.Reduce"),
        ("mapred.combiner.class", "com.example.Combine", "com.example.Combine"),
        ("mapred.output.value.groupfn.class", "com.example.Group", "groupfn"),
        ("mapreduce.input.linerecordreader.line.maxlength", "100", "maxlength"),
        ("tmpfiles", "words.txt", "tmpfiles"),
        ("stream.map.output", "typedbytes", "typedbytes"),
        ("stream.map.output.field.separator", "", "cannot be empty"),
    ],
)
def test_unsupported_property_is_rejected_by_name(run_job, name, value, named):
    with pytest.raises(InvalidRequestError, match=named):
        run_job(b"x\n", properties={name: value})


def test_values_that_mean_no_limit_or_no_change_are_accepted(run_job):
    properties = {
        "mapreduce.input.linerecordreader.line.maxlength": "2147483647",
        "mapreduce.job.output.group.comparator.class": COMPARATOR,
        "mapred.map.tasks": "1000000",
        "mapred.task.timeout": "-1",
        "mapred.mapper.class": "org.apache.hadoop.streaming.PipeMapper",
    }
    assert run_job(b"x\n", properties=properties).output == b"x\t\n"


# Unlike Hadoop


@pytest.mark.parametrize(
    ("options", "expected"),
    [("-rn", b"10\t\n9\t\n1 a\t\n"), ("-k1,1n -k2,2", b"1 a\t\n01 b\t\n1.0 c\t\n")],
    ids=["flags in any order", "equal numbers tie"],
)
def test_comparator_follows_its_options(run_job, options, expected):
    properties = {
        "mapreduce.job.output.key.comparator.class": COMPARATOR,
        "mapreduce.partition.keycomparator.options": options,
        "mapreduce.map.output.key.field.separator": " ",
    }
    assert run_job(b"".join(sorted(expected.splitlines(keepends=True))), properties=properties).output == expected


def test_key_fields_may_have_a_separator_of_several_bytes(run_job):
    properties = {
        "mapreduce.job.output.key.comparator.class": COMPARATOR,
        "mapreduce.partition.keycomparator.options": "-k3,3",
        "mapreduce.map.output.key.field.separator": "→",
    }
    assert run_job("a→a→z\nb→b→y\n", properties=properties).output.decode() == "b→b→y\t\na→a→z\t\n"


@pytest.mark.parametrize("separator", [".", "|", "::", "\x01"])
def test_field_selection_takes_its_separator_literally_and_keeps_any_bytes(run_job, separator):
    properties = {"mapred.data.field.separator": separator, "map.output.key.value.fields.spec": "1:2,0"}
    separator_bytes = separator.encode()
    job = run_job(separator_bytes.join([b"a", b"\xff", b"c\n"]), mapper=FIELD_SELECTION_CLASS, properties=properties)
    assert job.output == b"\xff\tc" + separator_bytes + b"a\n"


def test_field_selection_keeps_whole_records_by_default(run_job):
    assert run_job(b"a\tb\n", mapper=FIELD_SELECTION_CLASS, reducer=FIELD_SELECTION_CLASS).output == b"a\tb\n"


def test_field_selection_treats_input_key_and_value_as_separate_fields(run_job):
    properties = {"map.output.key.value.fields.spec": "1:0"}
    assert (
        run_job(b"a\tb\n", mapper=FIELD_SELECTION_CLASS, input_format="key_value", properties=properties).output
        == b"b\ta\n"
    )


@pytest.mark.parametrize(
    ("sides", "expected"),
    [(["map.input", "map.output", "reduce.input", "reduce.output"], b"a\tb\n"), (["map.output"], b"a\tb\t\n")],
    ids=["text and not offsets", "no (null)"],
)
def test_keyonlytext_passes_text_through(run_job, sides, expected):
    properties = {f"stream.{side}": "keyonlytext" for side in sides}
    assert run_job(b"a\tb\n", reducer="cat", properties=properties).output == expected


def test_documented_alias_of_reduce_key_fields_is_accepted(run_job):
    properties = {"stream.num.reduce.output.fields": "2", "mapred.textoutputformat.separator": "="}
    assert run_job(b"a\tb\tc\n", reducer="cat", properties=properties).output == b"a\tb=c\n"


def test_n_line_input_may_be_compressed(run_job):
    job = run_job({"a.gz": gzip.compress(b"a\nb\n")}, input_format="n_line", reducers=0)
    assert get_parts(job) == [b"0\ta\n", b"2\tb\n"]


def test_counters_are_not_capped_at_120(run_job):
    job = run_job(b"", mapper="sh -c 'seq -f reporter:counter:g,%g,1 500 >&2'")
    assert job.counters == {"g": {str(number): 1 for number in range(1, 501)}}
