"""Extracts from each key the byte range that a -k spec selects."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mapmill_jobs.streaming.key_specs import KeySpec
from mapmill_jobs.streaming.records.arrays import FieldIndex, Strings, copy_substrings, get_bytes, get_lengths


class KeyFields:
    """Caches its results, since the partitioner and the comparator often need the same field."""

    def __init__(self, keys: Strings, separator: bytes) -> None:
        self.keys, self._separator = keys, separator
        self._cache: dict[KeySpec, tuple[Strings, NDArray[np.bool_]]] = {}

    def get_ranges(self, spec: KeySpec) -> tuple[Strings, NDArray[np.bool_]]:
        """Return each key's range for `spec`, and whether that range starts within the key."""
        spec = spec.with_flags("")
        if spec not in self._cache:
            self._cache[spec] = self._extract_ranges(spec)
        return self._cache[spec]

    def _extract_ranges(self, spec: KeySpec) -> tuple[Strings, NDArray[np.bool_]]:
        lengths = get_lengths(self.keys)
        # Many jobs compare their one field as a number.
        if (spec.field, spec.char, spec.end_char) == (1, 1, 0) and self._separator not in bytes(get_bytes(self.keys)):
            return self.keys, lengths > 0
        starts = self._fields.get_starts(spec.field - 1) + (spec.char - 1)
        if not spec.end_field:
            ends = lengths
        elif spec.end_char:
            ends = self._fields.get_starts(spec.end_field - 1) + spec.end_char
        else:
            ends = self._fields.get_ends(spec.end_field - 1)
        return copy_substrings(self.keys, starts, ends), starts < lengths

    @cached_property
    def _fields(self) -> FieldIndex:
        return FieldIndex(self.keys, self._separator)
