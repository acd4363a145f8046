"""The shipped modules that a Python script always imports."""

import ast
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from mapmill_jobs.runtimes.environment import iter_python_path_entries
from mapmill_jobs.runtimes.invocation import Invocation
from mapmill_jobs.runtimes.source_normalization import normalize_source

# Keeps the check at submit quick for a job that ships a large library.
_MAX_PARSED_BYTES = 256 << 10


def find_unparsable_import(invocation: Invocation) -> Invocation | None:
    """Return `invocation` with, as its script, the first such module that does not parse as Python 3.

    Imports under `if`, `try` or `def` are not followed: portable code keeps its Python 2 variants there.
    """
    roots = [(invocation.files / invocation.script_path).parent, *iter_python_path_entries(invocation.files)]
    pending, visited, parsed_bytes = [invocation], {invocation.script}, 0
    while pending and parsed_bytes < _MAX_PARSED_BYTES:
        module = pending.pop()
        parsed_bytes += len(source := module.source or b"")
        try:
            tree = ast.parse(source, "<script>")
        except SyntaxError:
            return None if module is invocation else module
        except (MemoryError, RecursionError):
            return None
        for path in _list_imported_files(tree, invocation.files / module.script_path, roots):
            if (
                path.is_relative_to(invocation.files)
                and (name := str(path.relative_to(invocation.files))) not in visited
            ):
                visited.add(name)
                pending.append(replace(invocation, script=name, source=normalize_source(invocation.files, name)))
    return None


def _list_imported_files(tree: ast.Module, importer: Path, roots: list[Path]) -> Iterator[Path]:
    for node in tree.body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _resolve_module(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            bases = list(importer.parents[node.level - 1 : node.level]) if node.level else roots
            for alias in node.names:
                yield from _resolve_module(".".join(filter(None, [node.module, alias.name])), bases)


def _resolve_module(dotted_name: str, roots: list[Path]) -> Iterator[Path]:
    """Yield the file of each package on the way to `dotted_name`, and of the module itself."""
    for stem in accumulate(dotted_name.split("."), lambda package, name: f"{package}/{name}"):
        candidates = (root / f"{stem}{suffix}" for root in roots for suffix in ("/__init__.py", ".py"))
        if path := next(filter(os.path.isfile, candidates), None):
            yield path
