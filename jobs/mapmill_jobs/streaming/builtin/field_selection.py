"""FieldSelectionMapReduce: numbered fields become the key and the value."""

import pyarrow.compute as pc

from mapmill_jobs.streaming.config import KEY_ONLY, FieldList, FieldSelection, KeyValueJoin
from mapmill_jobs.streaming.records.arrays import FieldIndex, Strings, copy_substrings, get_lengths, join_elementwise
from mapmill_jobs.streaming.records.pairs import Pairs


def select_fields(records: Strings, selection: FieldSelection, join: KeyValueJoin, *, is_mapper: bool) -> Pairs:
    fields = FieldIndex(records, selection.separator)
    keys, values = (
        _extract_fields(records, fields, field_list, selection.separator)
        for field_list in (selection.key, selection.value)
    )
    if selection.key and selection.value:
        return Pairs.from_arrays(keys, values, join)
    # The only selected half becomes the key. Only the mapper writes a separator after it.
    return Pairs.from_arrays(keys if selection.key else values, b"", join if is_mapper else KEY_ONLY)


def _extract_fields(records: Strings, fields: FieldIndex, field_list: FieldList, separator: bytes) -> Strings:
    parts = [copy_substrings(records, fields.get_starts(index), fields.get_ends(index)) for index in field_list.fields]
    listed = join_elementwise(*parts, separator=separator) if parts else copy_substrings(records, 0, 0 * fields.counts)
    if field_list.rest is None:
        return listed
    rest = copy_substrings(records, fields.get_starts(field_list.rest), get_lengths(records))
    # Trailing empty fields are dropped.
    if pc.any(pc.ends_with(rest, separator)).as_py():
        pattern = "".join(f"\\x{octet:02x}" for octet in separator)
        rest = pc.replace_substring_regex(rest, f"(?:{pattern})+$", b"")
    if not parts:
        return rest
    # An empty record, though, is one empty field.
    has_rest = (get_lengths(rest) > 0) | (get_lengths(records) + field_list.rest == 0)
    return pc.if_else(has_rest, join_elementwise(listed, rest, separator=separator), listed)
