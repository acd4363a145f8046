"""Decodes scripts and samples."""

import io


def decode_text(data: bytes) -> str:
    """Strip the byte order mark and convert line endings to LF, so that comments end where editors show."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
