"""Export a job's output as an Excel workbook, with text cells kept as text and no formulas."""

import re
import threading
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

from xlsxwriter import Workbook

from mapmill_jobs.core.errors import TooLargeError
from mapmill_service.limits import CHUNK_BYTES
from mapmill_service.objects.output_records import OutputRecords

# Excel's limits. A cell's length counts UTF-16 code units.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
_MAX_EXACT_DIGITS = 15
# These bound the time and the temporary disk space of one export.
MAX_CELLS = 10_000_000
MAX_CHARACTERS = 256 << 20

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.(?P<decimals>[0-9]+))?(?P<exponent>[eE][-+]?[0-9]{1,3})?")
_NUMERIC_TYPES = ("long", "double", "number")
# An export is Python code that holds the GIL, so concurrent ones would starve the other requests.
_export_slots = threading.Semaphore(2)


def export_workbook(records: OutputRecords) -> Iterator[bytes]:
    """Yield the bytes of an .xlsx file. Rows are buffered on disk, and every error precedes the first chunk."""
    with TemporaryDirectory(prefix="mapmill-xlsx-") as directory:
        path = Path(directory, "output.xlsx")
        with _export_slots:
            _validate_size(records)
            _write_workbook(records, path)
        with path.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def _validate_size(records: OutputRecords) -> None:
    """Check the limits in a separate pass, since reading is much faster than writing."""
    has_header = bool(records.columns)
    _validate_limit(records.summary.get("output_records", 0) + has_header, MAX_ROWS, "rows", "Excel")
    cell_count = character_count = 0
    for row_number, record in enumerate(records, 1 + has_header):
        fields = list(filter(None, record))
        row_length = sum(map(len, fields))
        cell_count, character_count = cell_count + len(record), character_count + row_length
        _validate_limit(row_number, MAX_ROWS, "rows", "Excel")
        _validate_limit(len(record), MAX_COLUMNS, "columns", "Excel")
        _validate_limit(cell_count, MAX_CELLS, "cells", "an export")
        _validate_limit(character_count, MAX_CHARACTERS, "characters", "an export")
        if 2 * row_length > MAX_CELL_LENGTH:
            cell_length = max(len(field.encode("utf-16-le")) for field in fields) // 2
            _validate_limit(cell_length, MAX_CELL_LENGTH, f"characters in a cell of row {row_number:,}", "Excel")


def _validate_limit(count: int, limit: int, unit: str, owner: str) -> None:
    if count > limit:
        raise TooLargeError(
            f"The workbook would have over {limit:,} {unit}, which is the limit of {owner}. "
            "Download the output as text, or reduce it with a query first."
        )


def _write_workbook(records: OutputRecords, path: Path) -> None:
    with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as workbook:
        sheet = workbook.add_worksheet("Output")
        get_format = cache(lambda number_format: workbook.add_format({"num_format": number_format}))
        # The format "@" keeps a cell as text after it has been edited, too.
        header_format = workbook.add_format({"num_format": "@", "bold": True})
        for column_index, column in enumerate(records.columns):
            sheet.write_string(0, column_index, column["name"], header_format)
        column_types = [column["type"] for column in records.columns]
        for row_index, record in enumerate(records, int(bool(column_types))):
            typed_fields = zip(record, chain(column_types, repeat(None)), strict=False)
            for column_index, (field, column_type) in enumerate(typed_fields):
                if not field:
                    continue
                if number_format := _get_number_format(field, column_type):
                    sheet.write_number(row_index, column_index, float(field), get_format(number_format))
                else:
                    sheet.write_string(row_index, column_index, field, get_format("@"))


def _get_number_format(field: str, column_type: str | None) -> str | None:
    """Return the format that displays `field` as it is written, or None if it must stay text.

    `column_type` is None if the job declares no columns.
    """
    match = _NUMBER.fullmatch(field)
    if not match or column_type not in (None, *_NUMERIC_TYPES):
        return None
    decimals = match["decimals"] or ""
    # Without a type, 1E5 or 12e3 is more likely a code than a number.
    if match["exponent"] and not (column_type or decimals or "-" in match["exponent"]):
        return None
    if match["exponent"] or sum(map(str.isdigit, field.lstrip("-0."))) > _MAX_EXACT_DIGITS:
        # Convert only if a double represents the text exactly. A long id would lose its last digits.
        is_double = Decimal(repr(float(field))) == Decimal(field)
        return "General" if (decimals or match["exponent"]) and is_double else None
    if len(decimals) > _MAX_EXACT_DIGITS:
        return "General"
    return f"0.{'0' * len(decimals)}".removesuffix(".")
