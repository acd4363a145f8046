"""Sends a marshalled value and file descriptors over a Unix socket."""

import marshal
import os
import socket
from collections.abc import Sequence
from typing import Any

LENGTH_BYTES = 4
MAX_DESCRIPTORS = 4


def send_message(channel: socket.socket, value: Any, descriptors: Sequence[int] = ()) -> None:
    data = marshal.dumps(value)
    message = len(data).to_bytes(LENGTH_BYTES) + data
    if unsent := message[socket.send_fds(channel, [message], descriptors) :]:
        channel.sendall(unsent)


def receive_message(channel: socket.socket) -> tuple[Any, list[int]]:
    """Return a value and its descriptors. Raise EOFError if the sender has closed `channel`."""
    length, descriptors, *_ = socket.recv_fds(channel, LENGTH_BYTES, MAX_DESCRIPTORS)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    data = b""
    while len(data) < int.from_bytes(length) and (chunk := channel.recv(int.from_bytes(length) - len(data))):
        data += chunk
    return marshal.loads(data), descriptors
