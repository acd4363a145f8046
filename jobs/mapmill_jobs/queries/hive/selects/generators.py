"""Table-generating functions such as explode, and TRANSFORM scripts."""

from dataclasses import replace

from sqlglot import exp

from mapmill_jobs.queries.hive.errors import HiveCompileError, build_unsupported_error, error_location
from mapmill_jobs.queries.hive.functions import FUNCTIONS
from mapmill_jobs.queries.hive.functions.arguments import require_constant, require_member_types
from mapmill_jobs.queries.hive.functions.json_paths import extract_member
from mapmill_jobs.queries.hive.plan_builder import PlanBuilder, Relation
from mapmill_jobs.queries.hive.selects.expressions import compile_expression
from mapmill_jobs.queries.hive.selects.function_calls import GENERATORS
from mapmill_jobs.queries.hive.selects.scope import Field, Scope, Source, access_member
from mapmill_jobs.queries.hive.selects.syntax import get_function_name
from mapmill_jobs.queries.hive.tables.formats import Storage, build_storage
from mapmill_jobs.queries.hive.values.serialization import format_for_display
from mapmill_jobs.queries.hive.values.templates import fill_template
from mapmill_jobs.queries.hive.values.types import INT, STRING, Value, make_array_type, parse_type
from mapmill_jobs.queries.plan import VERBATIM_OUTPUT, Column, ReadStep, ScriptStep, TextFormat
from mapmill_jobs.queries.sql_quoting import quote_literal

_ONE_SPLIT = {"mapreduce.input.fileinputformat.split.minsize": str(1 << 60)}


def compile_generator(call: exp.Expr, scope: Scope, table: str, names: list[str], outer: bool = False) -> Source:
    """Return the scope's source with the generator's columns appended."""
    with error_location(call):
        if get_function_name(call) not in GENERATORS:
            raise build_unsupported_error(f"In a LATERAL VIEW, anything but {', '.join(GENERATORS)}")
        arrays = _build_column_arrays(
            get_function_name(call), [compile_expression(argument, scope) for argument in call.expressions]
        )
        if names and len(names) != len(arrays):
            raise HiveCompileError(
                f"{get_function_name(call)} gives {len(arrays)} here, but AS names {len(names)} columns."
            )
    columns, fields = {}, []
    for name, items in zip(names or arrays, arrays.values(), strict=True):
        column = scope.steps.generate_name()
        columns[column] = f"unnest({fill_template('if(len($0) > 0, $0, [NULL])', items.sql) if outer else items.sql})"
        fields.append(Field(table, name, Value(column, items.type.member_types[0])))
    return replace(scope.source, sql=scope.source.build_select(columns), fields=[*scope.source.fields, *fields])


def _build_column_arrays(name: str, values: list[Value]) -> dict[str, Value]:
    """Return an array for each output column, keyed by its default name."""
    match name, values:
        case "explode", [value] if value.type.name == "map":
            return {"key": FUNCTIONS["map_keys"](value), "value": FUNCTIONS["map_values"](value)}
        case "explode", [value]:
            return {"col": Value(value.sql, make_array_type(*require_member_types(value, "array")))}
        case "posexplode", [value]:
            return {
                "pos": Value(f"range(len({value.sql}))::INT[]", make_array_type(INT)),
                "val": _build_column_arrays("explode", values)["col"],
            }
        case "inline", [value] if fields := require_member_types(value, "array")[0].field_names:
            return {field: access_member(value, field) for field in fields}
        case "json_tuple", [text, *keys] if keys:
            pointers = ("/" + require_constant(key, str, "key").replace("~", "~0").replace("/", "~1") for key in keys)
            return {
                f"c{index}": FUNCTIONS["array"](extract_member(text, pointer)) for index, pointer in enumerate(pointers)
            }
    raise HiveCompileError(f"{name} does not take these arguments.")


def compile_transform(node: exp.QueryTransform, relation: Relation, steps: PlanBuilder) -> Relation:
    """Add a map-only streaming job. Its input and output are delimited lines, with \\N for NULL."""
    with error_location(node):
        input_format, output_format = (
            _resolve_script_format(node.meta[side]) for side in ("input_format", "output_format")
        )
    names = [steps.generate_name() for _ in relation.columns]
    texts = (
        format_for_display(Value(name, column_type))
        for name, (_, column_type) in zip(names, relation.columns, strict=True)
    )
    fields = ", ".join(f"coalesce({text}, {quote_literal(input_format.null)})" for text in texts)
    lines = (
        f"SELECT concat_ws({quote_literal(input_format.delimiter)}, {fields}) FROM {relation.with_column_names(names)}"
    )

    output = ReadStep(steps.generate_name(), [], TextFormat(delimiter=None), [Column("line")], location=steps.location)
    job = {
        "mapper": node.text("command_script"),
        "reducers": 0,
        "properties": VERBATIM_OUTPUT | (_ONE_SPLIT if relation.needs_single_stream else {}),
    }
    steps.steps.append(ScriptStep(job, lines, output, steps.location))

    delimiter = quote_literal(output_format.delimiter)
    columns = [
        (name, parse_type(column_type) if column_type else STRING) for name, column_type in node.meta.get("columns", ())
    ]
    parts = [f"fields[{index + 1}]" for index in range(len(columns))]
    if not columns:
        columns = [("key", STRING), ("value", STRING)]
        parts = ["fields[1]", f"CASE WHEN len(fields) > 1 THEN line[strpos(line, {delimiter}) + 1:] END"]
    split = f"(SELECT line, string_split(line, {delimiter}) AS fields FROM {output.name})"
    values = (
        output_format.convert_field(
            f"nullif({field_sql}, {quote_literal(output_format.null)})", column_type, steps.get_cast_counter(split)
        )
        for field_sql, (_, column_type) in zip(parts, columns, strict=True)
    )
    return Relation(f"SELECT {', '.join(values)} FROM {split}", columns)


def _resolve_script_format(row_format: tuple[str, dict[str, str]] | None) -> Storage:
    storage = build_storage(*row_format) if row_format else Storage(delimiter="\t")
    if storage.format != "text" or len(storage.delimiter) > 1:
        raise build_unsupported_error("For a script, a ROW FORMAT other than DELIMITED")
    return storage
