"""All terminal output goes through this module, which escapes control characters from jobs and files."""

import codecs
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

import click

from mapmill.text import escape_line, escape_text, format_size

if TYPE_CHECKING:
    from rich.progress import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def print_text(text: str = "", **style: Any) -> None:
    _write_line(sys.stdout, text, style)


def print_stderr(text: str = "", **style: Any) -> None:
    """Print to stderr, so that stdout contains only results."""
    _write_line(sys.stderr, text, style)


def _write_line(stream: TextIO, text: str, style: dict[str, Any]) -> None:
    use_color = style and stream.isatty() and not os.environ.get("NO_COLOR")
    click.echo(click.style(escape_text(text), **style) if use_color else escape_text(text), file=stream)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def print_table(
    header: Sequence[str] | None, rows: Iterable[Sequence[object]], right_aligned: Sequence[int] = ()
) -> None:
    """Pad each column to its widest cell. `right_aligned` lists the indexes of right-aligned columns."""
    cells = [["" if cell is None else escape_line(cell) for cell in row] for row in rows]
    if header:
        cells.insert(0, list(header))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.rjust(widths[index]) if index in right_aligned else cell.ljust(widths[index])
            for index, cell in enumerate(row)
        )
        print("  ".join(padded).rstrip())


def write_stdout(chunks: Iterable[bytes]) -> None:
    """Write `chunks` unchanged to a pipe or a file, or as escaped text to a terminal."""
    sys.stdout.flush()
    if sys.stdout.isatty():
        for text in codecs.iterdecode(chunks, "utf-8", "backslashreplace"):
            print(escape_text(text), end="", flush=True)
    else:
        for chunk in chunks:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


@contextmanager
def show_transfer_bar() -> Iterator[Callable[[int, int], None]]:
    """Yield `update(sent, total)`. No bar is drawn for a transfer that ends within 0.3 seconds."""
    display_start_time = time.monotonic() + 0.3
    with show_progress_bar() as draw:

        def update(sent: int, total: int) -> None:
            if time.monotonic() > display_start_time:
                draw(sent / max(total, 1), f"{format_size(sent)} of {format_size(total)}")

        yield update


@contextmanager
def show_progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Yield `update(fraction, label)`. The bar is drawn only on a terminal, and erased on exit."""
    with show_progress_bars() as update:
        yield lambda fraction, label: update([(fraction, label)])


@contextmanager
def show_progress_bars() -> Iterator[Callable[[Sequence[tuple[float, str]]], None]]:
    """Like `show_progress_bar`, with a (fraction, label) pair for each bar."""
    bars: list[Progress] = []
    is_terminal, lock = sys.stderr.isatty(), threading.Lock()

    def update(rows: Sequence[tuple[float, str]]) -> None:
        if is_terminal:
            with lock:
                # Started lazily: Rich is slow to import, and `run` must fork before the bar's thread starts.
                bars[:] = bars or [_start_bars(len(rows))]
                for task, (fraction, label) in zip(bars[0].task_ids, rows, strict=True):
                    bars[0].update(task, completed=fraction, description=escape_line(label))

    try:
        yield update
    finally:
        for bar in bars:
            bar.stop()


def _start_bars(count: int) -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True, soft_wrap=True, emoji=False),
        transient=True,
        redirect_stdout=False,
    )
    for _ in range(count):
        bar.add_task("", total=1)
    bar.start()
    return bar
