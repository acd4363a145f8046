"""Runs a converted Python 2 script: `python2.py BUILD_DIRECTORY SCRIPT ARGUMENTS...`.

A string holds one character for each byte: ASCII as itself, the rest as the surrogates U+DC80 to U+DCFF, which
have no case and are not letters or spaces. Converted modules import the old names from `_python2`.
"""

import builtins
import functools
import itertools
import marshal
import re
import string
import sys
import types
from collections.abc import Callable
from typing import Any

_BYTE_CODEC: dict[str, Any] = {"encoding": "ascii", "errors": "surrogateescape"}
_WHITESPACE = " \t\n\r\v\f"
# Python 3 counts these four as spaces too.
_has_separators = re.compile("[\x1c-\x1f]").search
_CHARACTERS = bytes(range(256)).decode(**_BYTE_CODEC)
# The files whose last `print` ended in a comma, so that the next writes a space first (Python 2's softspace).
_softspace_files: set[Any] = set()


def _to_str(value: Any) -> str:
    return _to_repr(value) if type(value) in (list, tuple, dict, set, frozenset) else str(value)


def _to_repr(value: Any) -> str:
    if type(value) in (set, frozenset):
        return f"{type(value).__name__}({_to_repr(list(value))})"
    return re.sub(r"\\(udc|\\)", lambda escape: r"\x" if escape[1] == "udc" else escape[0], repr(value))


def _print_items(*items: Any, end: str = "\n", file: Any = None) -> None:
    file = file or sys.stdout
    if len(items) == 1 and end == "\n" and not _softspace_files and type(items[0]) is str:
        file.write(items[0] + "\n")
        return
    for item in items:
        text = _to_str(item)
        file.write(" " + text if file in _softspace_files else text)
        if type(item) is str and text.endswith(tuple(_WHITESPACE[1:])):
            _softspace_files.discard(file)
        else:
            _softspace_files.add(file)
    if end == "\n":
        file.write("\n")
        _softspace_files.discard(file)


class _SoftspaceOutput:
    """Standard output. A direct write clears the softspace flag that `print` has set."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        _softspace_files.discard(self)
        self._stream.write(text)


class _FormatProxy:
    """Wraps a value in a format operation, so that it is formatted as in Python 2."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __str__(self) -> str:
        return _to_str(self._value)

    def __repr__(self) -> str:
        return _to_repr(self._value)

    @staticmethod
    def wrap(value: Any) -> Any:
        return _FormatProxy(value) if isinstance(value, list | tuple | dict | set) else value


def _format_percent(template: str, values: Any) -> str:
    text: str = template % values
    if "\\udc" not in text:
        return text
    # Either the data contains these four characters, or the template formatted a repr.
    if "%r" in template:
        return _to_repr(_UnquotedString(text))
    if isinstance(values, dict) and "%(" in template:
        return template % {name: _FormatProxy.wrap(value) for name, value in values.items()}
    return template % tuple(map(_FormatProxy.wrap, values if isinstance(values, tuple) else (values,)))


class _UnquotedString(str):
    __repr__ = str.__str__


def _format_braces(receiver: Any, *values: Any, **keywords: Any) -> Any:
    text = receiver.format(*values, **keywords)
    if type(receiver) is not str or "\\udc" not in text:
        return text
    return receiver.format(
        *map(_FormatProxy.wrap, values), **{name: _FormatProxy.wrap(value) for name, value in keywords.items()}
    )


def _split_string(receiver: Any, *arguments: Any, **keywords: Any) -> Any:
    if type(receiver) is str and not (arguments and arguments[0]) and _has_separators(receiver):
        return [part.decode(**_BYTE_CODEC) for part in receiver.encode(**_BYTE_CODEC).split(*arguments)]
    return receiver.split(*arguments, **keywords)


def _make_strip_function(name: str) -> Callable[..., Any]:
    def strip_characters(receiver: Any, *characters: Any) -> Any:
        if type(receiver) is str and characters in ((), (None,)):
            characters = (_WHITESPACE,)
        return getattr(receiver, name)(*characters)

    return strip_characters


def _make_number_converter(number_type: type) -> Callable[..., Any]:
    def convert_number(value: Any = 0, *base: Any) -> Any:
        if type(value) is str and not value.isdigit() and ("_" in value or _has_separators(value)):
            raise ValueError(f"invalid literal for {number_type.__name__}(): {_to_repr(value)}")
        return number_type(value, *base)

    return convert_number


def _split_lines(receiver: str, keepends: bool = False) -> list[str]:
    return [line.decode(**_BYTE_CODEC) for line in receiver.encode(**_BYTE_CODEC).splitlines(keepends)]


def _translate_string(receiver: Any, *arguments: Any) -> Any:
    if type(receiver) is not str:
        return receiver.translate(*arguments)
    tables: list[Any] = [value and value.encode(**_BYTE_CODEC) for value in arguments]
    return receiver.encode(**_BYTE_CODEC).translate(tables[0], b"".join(filter(None, tables[1:]))).decode(**_BYTE_CODEC)


def _open_file(name: str, mode: str = "r", buffering: int = -1) -> Any:
    return open(name, re.sub("[bU]", "", mode) or "r", newline=None if "U" in mode else "\n", **_BYTE_CODEC)  # noqa: PTH123


def _map_to_list(function: Any, *sequences: Any) -> list[Any]:
    if len(sequences) == 1:
        return list(map(function, *sequences) if function else sequences[0])
    rows = itertools.zip_longest(*sequences)
    return list(itertools.starmap(function, rows) if function else rows)


def _filter_sequence(function: Any, sequence: Any) -> Any:
    filtered = filter(function, sequence)
    return (
        "".join(filtered)
        if isinstance(sequence, str)
        else tuple(filtered)
        if isinstance(sequence, tuple)
        else list(filtered)
    )


class _Pattern:
    """A regular expression over ASCII classes, with Python 2's rules for empty matches."""

    def __init__(self, pattern: str, flags: int) -> None:
        self._compiled = compiled = re.compile(pattern, flags | re.ASCII)
        for name in ("findall", "finditer", "groupindex", "groups", "match", "pattern", "search"):
            setattr(self, name, getattr(compiled, name))

    def split(self, string: str, maxsplit: int = 0) -> list[Any]:
        parts: list[Any] = []
        start = 0
        separators = (match for match in self._compiled.finditer(string) if match[0])
        for separator in itertools.islice(separators, maxsplit or None):
            parts += (string[start : separator.start()], *separator.groups())
            start = separator.end()
        return [*parts, string[start:]]

    def subn(self, repl: Any, string: str, count: int = 0) -> tuple[str, int]:
        last_end, replacement_count = -1, 0

        def replace_match(match: re.Match[str]) -> Any:
            nonlocal last_end, replacement_count
            if (not match[0] and match.start() == last_end) or 0 < count <= replacement_count:
                return match[0]
            last_end, replacement_count = match.end(), replacement_count + 1
            return repl(match) if callable(repl) else match.expand(repl) if "\\" in repl else repl

        return self._compiled.sub(replace_match, string), replacement_count

    def sub(self, repl: Any, string: str, count: int = 0) -> str:
        return self.subn(repl, string, count)[0]


@functools.lru_cache(maxsize=512)
def _compile_pattern(pattern: Any, flags: int = 0) -> _Pattern:
    return pattern if isinstance(pattern, _Pattern) else _Pattern(pattern, flags)


def _make_re_function(method: str, argument_count: int) -> Callable[..., Any]:
    def call_method(pattern: Any, *arguments: Any, flags: int = 0, **keywords: Any) -> Any:
        flags = arguments[argument_count] if arguments[argument_count:] else flags
        return getattr(_compile_pattern(pattern, flags), method)(*arguments[:argument_count], **keywords)

    return call_method


def _add_module(name: str, names: dict[str, Any]) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(names)
    return module


def _install_python2_names() -> None:
    helpers: dict[str, Any] = {
        "fill": _format_percent,
        "float": _make_number_converter(float),
        "format": _format_braces,
        "int": _make_number_converter(int),
        "long": _make_number_converter(int),
        "isspace": lambda receiver: receiver.encode(**_BYTE_CODEC).isspace(),
        "print": _print_items,
        "split": _split_string,
        "splitlines": _split_lines,
        "str": lambda value="": _to_str(value),
        "translate": _translate_string,
        **{name: _make_strip_function(name) for name in ("strip", "lstrip", "rstrip")},
    }
    names = {f"_py2_{name}": helper for name, helper in helpers.items()} | {
        "StandardError": Exception,
        "basestring": str,
        "chr": _CHARACTERS.__getitem__,
        "cmp": lambda left, right: (left > right) - (left < right),
        "filter": _filter_sequence,
        "long": int,
        "map": _map_to_list,
        "open": _open_file,
        "ord": lambda character: ord(character) & 0xFF,
        "range": lambda *bounds: list(range(*bounds)),
        "raw_input": builtins.input,
        "reduce": functools.reduce,
        "repr": _to_repr,
        "xrange": range,
        "zip": lambda *sequences: list(zip(*sequences, strict=False)),
    }
    _add_module("_python2", names | {"__all__": list(names)})
    argument_counts = {"findall": 1, "finditer": 1, "match": 1, "search": 1, "split": 2, "sub": 3, "subn": 3}
    functions = {name: _make_re_function(name, count) for name, count in argument_counts.items()}
    _add_module(
        "_python2_re", {name: getattr(re, name) for name in re.__all__} | functions | {"compile": _compile_pattern}
    )
    vars(itertools).update(
        imap=map, izip=zip, ifilter=filter, ifilterfalse=itertools.filterfalse, izip_longest=itertools.zip_longest
    )
    vars(string).update(
        letters=string.ascii_letters,
        lowercase=string.ascii_lowercase,
        uppercase=string.ascii_uppercase,
        maketrans=lambda old, new: _CHARACTERS.translate(str.maketrans(old, new)),
    )


def main() -> None:
    _, build_directory, *sys.argv = sys.argv
    # Drop the job's module directories, which contain unconverted sources.
    sys.path[:] = [build_directory, *(entry for entry in sys.path if entry.startswith(sys.base_prefix))]
    streams: Any = (sys.stdin, sys.stdout, sys.stderr)
    for stream in streams:
        stream.reconfigure(newline="\n", **_BYTE_CODEC)
    _install_python2_names()
    with open(f"{build_directory}/__main__.pyc", "rb") as file:  # noqa: PTH123
        code = marshal.loads(file.read()[16:])
    sys.stdout = _SoftspaceOutput(sys.stdout)
    launcher = sys.modules["__main__"]
    script = _add_module("__main__", {"__file__": sys.argv[0], "__launcher__": launcher})
    vars(script).update(exit=sys.exit, quit=sys.exit)
    try:
        exec(code, vars(script))
    finally:
        if sys.stdout in _softspace_files:
            sys.stdout.write("\n")


if __name__ == "__main__":
    main()
