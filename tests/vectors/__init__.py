"""Test vectors for logic that is implemented in more than one of Python, JavaScript and PowerShell."""

import json
from pathlib import Path


def load_vectors(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text(encoding="utf-8"))


def assert_parsed_records(vector, result):
    """`result` is a list of records, or the message of the parser's error."""
    if "error" in vector:
        assert isinstance(result, str), vector
        assert vector["error"] in result, vector
    else:
        # JSON has no infinity or NaN, so the vectors contain their names as strings.
        assert json.loads(json.dumps(result), parse_constant=str) == vector["records"], (vector, result)
