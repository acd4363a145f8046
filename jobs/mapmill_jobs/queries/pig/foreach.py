"""Compiles FOREACH: the bag operations in its nested block, and its GENERATE clause."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mapmill_jobs.queries.relational import bags, relations
from mapmill_jobs.queries.relational.casts import cast_value, get_type_by_name
from mapmill_jobs.queries.relational.expressions import Scope
from mapmill_jobs.queries.relational.parser import CompileError, Node, error_location, parse_integer
from mapmill_jobs.queries.relational.relations import Relation
from mapmill_jobs.queries.relational.values import Row, Type, Value, rename_value


def compile_foreach(
    source: Relation, scope: Scope, nested: Sequence[Node], generate: Node, count_casts: Callable[[Relation], Relation]
) -> Relation:
    for alias, definition in (statement.children for statement in nested):
        with error_location(definition):
            value = rename_value(_compile_nested_statement(scope, definition), str(alias))
        if value.is_long:
            source, value = relations.add_column(source, value)
            scope = replace(scope, row=count_casts(source).row)
        scope = replace(scope, aliases={**scope.aliases, str(alias): value})
    rows = []
    for item, schema in (generated.children for generated in generate.children):
        with error_location(item):
            if item.data == "flatten":
                source, row = _compile_flatten(source, scope.compile_expression(item.children[0]))
            elif item.data == "range":
                row = _compile_range(scope, *item.children)
            else:
                row = scope.row if item.data == "star" else Row([scope.compile_expression(item)])
        with error_location(schema):
            rows.append(apply_schema(row, parse_schema(schema)) if schema else row)
    return relations.project_relation(source, relations.concatenate_rows(rows))


def parse_schema(schema: Node) -> dict[str, Type | None]:
    fields: dict[str, Type | None] = {}
    for name, type in (declared.children for declared in schema.children):
        if name in fields:
            raise CompileError(f"The schema names {str(name)!r} twice. Give each field its own name.", name)
        with error_location(type):
            fields[str(name)] = type and get_type_by_name(str(type))
    return fields


def apply_schema(row: Row, fields: dict[str, Type | None]) -> Row:
    if not row.schemaless_fields and len(fields) != len(row.values):
        raise CompileError(f"This names {len(fields)} fields, and there are {len(row.values)}.")
    values = [(row.get_column_at(index), name, type) for index, (name, type) in enumerate(fields.items())]
    return Row([rename_value(cast_value(value, type or value.type), name) for value, name, type in values])


def _compile_nested_statement(scope: Scope, definition: Node) -> Value:
    if not definition.data.startswith("nested_"):
        return scope.compile_expression(definition)
    bag, argument = scope.compile_expression(definition.children[0]), definition.children[-1]
    match definition.data:
        case "nested_filter":
            return bags.filter_bag(
                bag,
                lambda row: scope.create_nested_scope(row).compile_condition(argument),
                lambda row: Scope(row).compile_condition(argument),
            )
        case "nested_order":
            return bags.sort_bag(bag, lambda row: Scope(row).compile_sort_keys(argument))
        case "nested_limit":
            return bags.limit_bag(bag, parse_integer(argument))
    return bags.deduplicate_bag(bag)


def _compile_flatten(source: Relation, value: Value) -> tuple[Relation, Row]:
    if value.type.name == "bag":
        source, row = relations.unnest_bag(source, value)
    elif value.type.name == "tuple":
        row = Row.from_tuple(value.type, value.sql)
    else:
        return source, Row([value])
    prefix = f"{value.name}::" if value.name else ""
    return source, replace(
        row, values=[rename_value(member, member.name and prefix + member.name) for member in row.values]
    )


def _compile_range(scope: Scope, first: Node, last: Node) -> Row:
    row = scope.row

    def get_index(node: Node) -> int:
        value = Scope(row).compile_expression(node)
        return int(node.children[0][1:]) if node.data == "position" else row.values.index(value)

    start, end = get_index(first) if first else 0, get_index(last) + 1 if last else None
    if row.schemaless_fields and not end:
        return Row(schemaless_fields=f"({row.schemaless_fields})[{start + 1}:]")
    if not (values := [row.get_column_at(index) for index in range(start, end or len(row.values))]):
        raise CompileError("This range ends before it starts.")
    return Row(values)
