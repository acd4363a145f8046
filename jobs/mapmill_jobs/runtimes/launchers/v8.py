"""Runs console-style JavaScript from stdin to stdout: `v8.py MINI_RACER_DIR map|reduce|inspect SCRIPT ARGS...`.

This calls mini-racer's library directly. Its Python API lets a script wait for input only through a promise,
which `values.next()` cannot do, and importing it takes longer than a small task.
Text is passed as UTF-16 in two shared buffers, so Python runs once per block, not per record.
"""

import _thread
import codecs
import ctypes
import os
import sys
import time

# Importing typing would add to every task's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUFFER_UNITS = 1 << 18
# Progress counts the bytes read from stdin, so a slow script reads in small blocks.
_MIN_READ_BYTES = 1 << 12
_SLOW_BLOCK_SECONDS = 0.5
_STRING, _FIRST_ERROR, _PARSE_ERROR = 5, 200, 201
# V8 does not accept spaces or quotes in a script's name.
_SCRIPT_NAME_PLACEHOLDER = b"mapmill-script"
_RESULT_CALLBACK_ID, _IO_CALLBACK_ID = 0, 1
# The requests of v8.js.
_READ, _WRITE, _LOG = range(3)


class _Value(ctypes.Structure):
    _layout_ = "ms"
    _pack_ = 1
    _fields_ = (("address", ctypes.c_void_p), ("size", ctypes.c_size_t), ("type", ctypes.c_uint8))


_Handle = ctypes.POINTER(_Value)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_void_p)


class Engine:
    """One V8 context. Scripts run on its own thread, which also calls `handle_request`."""

    def __init__(self, library_directory: str, script: str) -> None:
        self._script = os.fsencode(script)
        suffix = "dylib" if sys.platform == "darwin" else "so"
        self._library = library = ctypes.CDLL(f"{library_directory}/libmini_racer.{suffix}")
        uint64, pointer = ctypes.c_uint64, ctypes.c_void_p
        signatures: tuple[tuple[Any, Any, list[Any]], ...] = (
            (library.mr_init_context, uint64, [_Callback]),
            (library.mr_eval, uint64, [uint64, pointer, uint64]),
            (library.mr_alloc_string_val, pointer, [uint64, ctypes.c_char_p, uint64, ctypes.c_uint8]),
            (library.mr_make_js_callback, pointer, [uint64, uint64]),
            (library.mr_set_object_item, pointer, [uint64, pointer, pointer, pointer]),
            (library.mr_free_value, None, [uint64, pointer]),
        )
        for function, result, parameters in signatures:
            function.restype, function.argtypes = result, parameters
        # No flags: mini-racer's usual --single-threaded makes reducers a third slower.
        library.mr_init_v8(b"", os.fsencode(f"{library_directory}/icudtl.dat"))
        self._callback = _Callback(self._on_callback)
        self._context = library.mr_init_context(self._callback)
        self._finished = _thread.allocate_lock()
        self._finished.acquire()
        self._result = 0
        self._streams: SharedStreams | None = None

    def run(self, code: bytes) -> int:
        """Evaluate `code` and return a handle to its value. An exception exits the process."""
        self._library.mr_eval(self._context, self._allocate_string(code), _RESULT_CALLBACK_ID)
        self._finished.acquire()
        value = _Value.from_address(self._result)
        if value.type >= _FIRST_ERROR:
            report = ctypes.string_at(value.address, value.size)
            if value.type == _PARSE_ERROR:
                report = report.replace(b"<anonymous>", _SCRIPT_NAME_PLACEHOLDER, 1)
            lines = (line for line in report.splitlines(True) if not _is_launcher_frame(line))
            os.write(2, b"".join(lines).replace(_SCRIPT_NAME_PLACEHOLDER, self._script) + b"\n")
            os._exit(1)
        return self._result

    def define_global(self, name: str, value: bytes) -> None:
        self._set_global(name, self._allocate_string(value))

    def connect_streams(self) -> None:
        self.run(b"var __memory = new ArrayBuffer(%d)" % (8 + 4 * _BUFFER_UNITS))
        self._streams = SharedStreams(_Value.from_address(self.run(b"__memory")).address)
        self._set_global("__serve", self._library.mr_make_js_callback(self._context, _IO_CALLBACK_ID))

    def _set_global(self, name: str, handle: int) -> None:
        self._library.mr_set_object_item(self._context, self.run(b"this"), self._allocate_string(name.encode()), handle)

    def _allocate_string(self, text: bytes) -> int:
        return int(self._library.mr_alloc_string_val(self._context, text, len(text), _STRING))

    def _on_callback(self, callback_id: int, handle: int) -> None:
        if callback_id == _RESULT_CALLBACK_ID:
            self._result = handle
            self._finished.release()
            return
        assert self._streams
        try:
            self._streams.handle_request()
        except BaseException as error:
            # ctypes would ignore the exception, and the script would continue with input or output missing.
            os.write(2, f"{type(error).__name__}: {error}\n".encode())
            os._exit(1)
        self._library.mr_free_value(self._context, handle)


class SharedStreams:
    """The shared memory: a request and a length, then the input buffer, then the output buffer."""

    def __init__(self, address: int) -> None:
        memory = memoryview((ctypes.c_char * (8 + 4 * _BUFFER_UNITS)).from_address(address)).cast("B")
        self._header = memory[:8].cast("i")
        self._input = memory[8 : 8 + 2 * _BUFFER_UNITS]
        self._output = memory[8 + 2 * _BUFFER_UNITS :]
        self._undecoded = b""
        self._read_bytes, self._last_read_time = _MIN_READ_BYTES, float("-inf")

    def handle_request(self) -> None:
        request, units = self._header
        if request == _READ:
            self._header[1] = self._read_block()
            return
        text = codecs.utf_16_le_decode(self._output[: 2 * units], "surrogatepass", True)[0]
        data = memoryview(text.encode(errors="bytes or replacement"))
        while data:
            data = data[os.write(1 if request == _WRITE else 2, data) :]

    def _read_block(self) -> int:
        is_slow = time.monotonic() - self._last_read_time > _SLOW_BLOCK_SECONDS
        read_bytes = self._read_bytes // 2 if is_slow else self._read_bytes * 2
        self._read_bytes = min(max(read_bytes, _MIN_READ_BYTES), _BUFFER_UNITS)
        while True:
            block = os.read(0, self._read_bytes - len(self._undecoded))
            self._last_read_time = time.monotonic()
            data = self._undecoded + block
            # Invalid UTF-8 bytes are passed as lone surrogates, and are restored on output.
            text, decoded_bytes = codecs.utf_8_decode(data, "surrogateescape", not block)
            self._undecoded = data[decoded_bytes:]
            if text or not block:
                units = codecs.utf_16_le_encode(text, "surrogatepass")[0]
                self._input[: len(units)] = units
                return len(units) // 2


def _encode_lone_surrogate(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    unit = ord(error.object[error.start])
    return bytes([unit & 0xFF]) if 0xDC80 <= unit <= 0xDCFF else "\ufffd".encode(), error.start + 1


def _is_launcher_frame(line: bytes) -> bool:
    return line.startswith(b"    at ") and b"<anonymous>:" in line


def _read_file(path: str) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123
        return file.read()


def main() -> None:
    _, library_directory, mode, script, *arguments = sys.argv
    codecs.register_error("bytes or replacement", _encode_lone_surrogate)
    engine = Engine(library_directory, script)
    engine.connect_streams()
    engine.define_global("__arguments", b"\0".join(map(os.fsencode, [mode, script, *arguments])))
    engine.define_global("__variables", b"\0".join(b"=".join(pair) for pair in os.environb.items()))
    engine.run(_read_file(__file__.removesuffix(".py") + ".js"))
    engine.run(_read_file(script) + b"\n//# sourceURL=" + _SCRIPT_NAME_PLACEHOLDER)
    engine.run(b"__run()")
    # Skip V8's orderly shutdown, which would only cost time.
    os._exit(0)


if __name__ == "__main__":
    main()
