import pytest

from mapmill_common.commands import find_script_index, quote_word, split_command
from mapmill_common.parts import find_stale_parts
from mapmill_common.schemas import Schema
from mapmill_jobs.specs.workflow import WorkflowSpec
from mapmill_jobs.workflows.graph import WorkflowGraph
from tests.vectors import assert_parsed_records, load_vectors


@pytest.mark.parametrize("vector", load_vectors("records"))
def test_record_parsing(vector):
    try:
        schema = Schema.parse(vector["schema"])
        columns = schema.parse_columns(vector["text"], vector.get("separator", "\t"))
    except ValueError as error:
        result = str(error)
    else:
        result = [dict(zip(schema.names, row, strict=True)) for row in zip(*columns, strict=True)]
    assert_parsed_records(vector, result)


@pytest.mark.parametrize("vector", load_vectors("stale_parts"))
def test_stale_part_detection(vector):
    assert find_stale_parts(vector["incoming"], vector["existing"]) == vector["stale"]


@pytest.mark.parametrize("vector", load_vectors("commands"))
def test_command_parsing(vector):
    assert split_command(vector["command"]) == vector["words"]
    assert find_script_index(vector["words"]) == vector["script_index"]
    assert " ".join(map(quote_word, vector["words"])) == vector["joined"]


@pytest.mark.parametrize("vector", load_vectors("workflow_dependencies"))
def test_workflow_dependencies(vector):
    graph = WorkflowGraph(WorkflowSpec(kind="workflow", steps=vector["steps"]))
    assert {name: sorted(node.after) for name, node in graph.nodes.items()} == vector["dependencies"]
