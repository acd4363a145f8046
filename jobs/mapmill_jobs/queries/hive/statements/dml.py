"""SELECT, INSERT, LOAD DATA and TRUNCATE."""

import posixpath
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from mapmill_jobs.core.errors import MissingInputError
from mapmill_jobs.output.validation import validate_output_path
from mapmill_jobs.queries.hive.errors import HiveCompileError, build_unsupported_error, error_location
from mapmill_jobs.queries.hive.parser import StatementParser
from mapmill_jobs.queries.hive.plan_builder import Relation
from mapmill_jobs.queries.hive.selects.queries import QueryCompiler
from mapmill_jobs.queries.hive.statements.ddl import parse_storage_clauses
from mapmill_jobs.queries.hive.statements.session import HiveSession, parse_partition_spec
from mapmill_jobs.queries.hive.tables.definitions import ColumnDefinition, Table
from mapmill_jobs.queries.hive.tables.formats import build_storage
from mapmill_jobs.queries.hive.values.types import VOID


def plan_query(parser: StatementParser, session: HiveSession) -> None:
    """A SELECT or an INSERT, either of which may follow WITH. After a FROM, there may be several INSERTs."""
    queries = session.queries.with_common_tables(parser.parse_with_clause())
    source = parser.parse_leading_from() if parser.is_at_multi_insert() else None
    if not parser.peek_phrase("INSERT"):
        node = parser.parse_query()
        parser.expect_end()
        session.result = queries.compile_query(node, needs_stable_order=True)
        return
    # Every SELECT sees the tables as they were before the statement.
    inserts = [_parse_insert(parser, session, queries, source)]
    while source and parser.peek_phrase("INSERT"):
        inserts.append(_parse_insert(parser, session, queries, source))
    for start, insert in inserts:
        with error_location(start):
            insert()


def _parse_insert(
    parser: StatementParser, session: HiveSession, queries: QueryCompiler, source: exp.Select | None
) -> tuple[int, Callable[[], None]]:
    def compile_select() -> Relation:
        node = parser.parse_select_after_from(source) if source else parser.parse_query()
        if not parser.peek_phrase("INSERT"):
            parser.expect_end()
        return queries.compile_query(node, needs_stable_order=True)

    parser.expect_phrase("INSERT")
    if not (overwrites := parser.accept_phrase("OVERWRITE")):
        parser.expect_phrase("INTO")
    start, gzip = parser.position, session.compresses_output
    with error_location(start):
        if parser.peek_phrase("LOCAL DIRECTORY"):
            raise HiveCompileError(
                "A job cannot write on your machine. Leave out LOCAL, and fetch it with `mapmill fs -get`."
            )
        if overwrites and parser.accept_phrase("DIRECTORY"):
            directory = session.directory = session.planning_context.paths.to_key(
                parser.parse_string(), write=True, field="script"
            )
            validate_output_path(session.planning_context.store, session.planning_context.paths, directory)
            storage, relation = build_storage(*parse_storage_clauses(parser)), compile_select()
            types = (str(column_type.storable_type) for _, column_type in relation.columns)
            columns = [
                ColumnDefinition(name=f"_col{index}", type=column_type) for index, column_type in enumerate(types)
            ]
            table = Table(columns=columns, storage=storage, folder=directory)
            return start, lambda: session.warehouse.create_directory_output(table).insert_rows(relation, (), True, gzip)

        parser.accept_phrase("TABLE")
        name = parser.parse_table_name()
        table = session.warehouse.get_stored_table(name).table
        static_values = parse_partition_spec(parser, table)
        if parser.peek_phrase("IF NOT EXISTS"):
            raise build_unsupported_error("INSERT with IF NOT EXISTS")
        expected_names = [column.name for column in (*table.columns, *table.partitioned_by[len(static_values) :])]
        has_column_list = parser.peek_phrase("(") and not parser.peek_phrase("( SELECT", "( WITH", "( (", "( FROM")
        names = parser.parse_parenthesized_list(parser.parse_name) if has_column_list else expected_names
        if len(set(names) & set(expected_names)) != len(names):
            raise HiveCompileError(f"Name each column once, from: {', '.join(expected_names)}.")
        relation = _reorder_columns(compile_select(), names, expected_names)
    return start, lambda: session.warehouse.get_stored_table(name).insert_rows(
        relation, static_values, overwrites, gzip
    )


def _reorder_columns(relation: Relation, names: list[str], expected_names: list[str]) -> Relation:
    """Select the columns in the order of `expected_names`, with NULL for those that `names` omits."""
    if len(relation.columns) != len(names):
        raise HiveCompileError(
            f"The query returns {len(relation.columns)} columns, but {len(names)} are needed: {', '.join(names)}."
        )
    positions = [names.index(name) if name in names else None for name in expected_names]
    values = ", ".join("NULL" if index is None else f"#{index + 1}" for index in positions)
    columns = [("", VOID) if index is None else relation.columns[index] for index in positions]
    return replace(relation, sql=f"SELECT {values} FROM ({relation.sql})", columns=columns)


def load_data(parser: StatementParser, session: HiveSession) -> None:
    is_local = parser.accept_phrase("LOCAL")
    parser.expect_phrase("INPATH")
    with error_location(parser.position):
        path = parser.parse_string()
        files = session.planning_context.find_input_files([_find_uploaded_file(path, session) if is_local else path])
        if not files:
            raise MissingInputError(f"There are no files in {path!r}.")
        session.warehouse.check_unchanged([file.key for file in files])
    overwrites = parser.accept_phrase("OVERWRITE")
    parser.expect_phrase("INTO TABLE")
    with error_location(parser.position):
        table_state = session.warehouse.get_stored_table(parser.parse_table_name())
        table_state.load_files(files, parse_partition_spec(parser, table_state.table, complete=True), overwrites)
    if not is_local:
        session.steps.notes.append(f"LOAD DATA copies {path!r}, and leaves it where it is.")


def _find_uploaded_file(path: str, session: HiveSession) -> str:
    name = posixpath.basename(path.rstrip("/"))
    for entry in session.spec.files:
        if posixpath.basename(entry) == name:
            return entry
    raise HiveCompileError(
        f"The local file {path!r} was not sent with the job. `mapmill hive` sends it, if it is on your machine. "
        "For a file in the store, leave out LOCAL."
    )


def truncate_table(parser: StatementParser, session: HiveSession) -> None:
    parser.accept_phrase("TABLE")
    table_state = session.warehouse.get_stored_table(parser.parse_table_name())
    if table_state.table.external:
        raise HiveCompileError("An external table cannot be truncated.")
    static_values = parse_partition_spec(parser, table_state.table)
    if None in table_state.changed_partitions:
        raise build_unsupported_error("TRUNCATE after an INSERT into dynamic partitions, in one script,")
    for partition in sorted(table_state.list_known_partitions()):
        if partition[: len(static_values)] == static_values:
            table_state.clear_partition(partition)
