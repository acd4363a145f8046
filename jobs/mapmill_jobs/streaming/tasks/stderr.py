"""Parses a script's stderr into counters, a status and log lines."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from mapmill_jobs.runtimes.diagnosis.missing_commands import find_missing_command
from mapmill_jobs.streaming.records.arrays import LF, as_uint8, find_true_indexes, view_strings
from mapmill_jobs.streaming.records.framing import LineFraming

CounterKey = tuple[str, str]

_TAIL_BYTES = 16 << 10
_MAX_LINE_BYTES = 1 << 20
_MAX_STATUS_LENGTH = 1024
_AMOUNT_PATTERN = re.compile(r"[+-]?[0-9]{1,19}")


class StderrParser:
    """Some scripts write a counter line for every record, so only distinct lines are parsed."""

    def __init__(self, prefix: bytes, files_directory: Path) -> None:
        self._counter_prefix, self._status_prefix = prefix + b"counter:", prefix + b"status:"
        self._prefix = prefix
        self._reporter_line_pattern = re.compile(b"^" + re.escape(prefix) + b".*\n", re.MULTILINE)
        self._buffer = b""
        self.counters: Counter[CounterKey] = Counter()
        self.status = ""
        self.tail = b""
        self._files_directory = files_directory
        # The first line in which a shell reports a command that it did not find.
        self.missing_command_line: str | None = None

    def feed(self, data: bytes) -> bytes:
        """Parse `data`, and return the lines for the log. Empty `data` means end of file."""
        self._buffer += data
        should_flush = not data or len(self._buffer) > _MAX_LINE_BYTES + len(data)
        length = len(self._buffer) if should_flush else LineFraming().get_complete_length(self._buffer)
        if not length:
            return b""
        block, self._buffer = self._buffer[:length], self._buffer[length:]
        log = self._parse_reporter_lines(bytes(LineFraming().to_lines(block)))
        self.tail = (self.tail + log)[-_TAIL_BYTES:]
        self.missing_command_line = self.missing_command_line or find_missing_command(log, self._files_directory)
        return log

    def _parse_reporter_lines(self, block: bytes) -> bytes:
        if self._prefix not in block:
            return block
        lines = view_strings(block, np.append(0, find_true_indexes(as_uint8(block) == LF) + 1))
        distinct, counts = lines.value_counts().flatten()
        ignored, has_log_lines, has_status = [], False, False
        for line, occurrences in zip(distinct.to_pylist(), counts.to_pylist(), strict=True):
            if not line.startswith(self._prefix):
                has_log_lines = True
            elif line.startswith(self._status_prefix):
                has_status = True
            elif not self._add_counter_line(line, occurrences):
                ignored.append(b"Ignored, as it does not match counter:group,name,amount or status:text: " + line)
        if has_status:
            offset = (b"\n" + block).rindex(b"\n" + self._status_prefix)
            text = block[offset + len(self._status_prefix) : block.index(b"\n", offset)]
            self.status = _decode_text(text).strip()[:_MAX_STATUS_LENGTH]
        return (self._reporter_line_pattern.sub(b"", block) if has_log_lines else b"") + b"".join(ignored[:5])

    def _add_counter_line(self, line: bytes, occurrences: int) -> bool:
        if not line.startswith(self._counter_prefix):
            return False
        fields = _decode_text(line[len(self._counter_prefix) :].strip()).rstrip(",").split(",")
        if len(fields) != 3 or not _AMOUNT_PATTERN.fullmatch(fields[2]):
            return False
        self.counters[_truncate_name(fields[0], 128), _truncate_name(fields[1], 64)] += int(fields[2]) * occurrences
        return True


def _decode_text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")


def _truncate_name(name: str, max_length: int) -> str:
    """Truncate a longer name to `max_length` - 1 characters, as Hadoop does."""
    return name if len(name) <= max_length else name[: max_length - 1]
