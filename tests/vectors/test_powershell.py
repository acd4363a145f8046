from posixpath import basename, dirname

from tests.support.powershell import quote_literal
from tests.vectors import assert_parsed_records, load_vectors


def run_in_module(pwsh, script):
    """Run `script` with access to the module's internal functions."""
    return pwsh(f"& (Get-Module Mapmill) {{ {script} }}")


def format_array(texts):
    return f"@({', '.join(map(quote_literal, texts))})"


def test_record_parsing(pwsh):
    for vector in load_vectors("records"):
        pwsh.user.http.put("/objects/in", content=vector["text"].encode()).raise_for_status()
        separator = vector.get("separator", "\t")
        options = f"-Schema {quote_literal(vector['schema'])} -Separator {quote_literal(separator)}"
        (result,) = pwsh(f'try {{ , @(Get-MapmillContent in {options}) }} catch {{ "$_" }}')
        assert_parsed_records(vector, result)


def test_stale_part_detection(pwsh):
    for vector in load_vectors("stale_parts"):
        messages = []
        for output in run_in_module(pwsh, f"Group-Outputs {format_array(vector['incoming'])}"):
            directory = output["Key"]
            existing = [basename(path) for path in vector["existing"] if dirname(path) == dirname(directory)]
            arguments = f"{format_array(output['Value'])} {format_array(existing)} {quote_literal(directory)}"
            messages += run_in_module(pwsh, f'try {{ Assert-NoStaleParts {arguments} }} catch {{ "$_" }}')
        stale = vector["stale"]
        assert len(messages) == bool(stale), vector
        if stale:
            others = f" and {len(stale) - 1} more" if stale[1:] else ""
            assert f"'{stale[0]}'{others}." in messages[0]


def test_command_parsing(pwsh):
    for vector in load_vectors("commands"):
        script = f"""
            $words = @(Split-Command {quote_literal(vector["command"])})
            $index = Find-ScriptIndex $words
            @{{ words = $words; script_index = $index; joined = Join-Command $words }}
        """
        (result,) = run_in_module(pwsh, script)
        assert {"command": vector["command"], **result} == vector
