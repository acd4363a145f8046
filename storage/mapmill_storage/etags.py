"""Matches a file with its recorded ETag, even after it has been restored from a backup."""

import hashlib
import re

from mapmill_storage.store import ObjectInfo

# The mtime resolutions of archives and file systems: from NTFS, through plain tar, to zip.
_MTIME_RESOLUTIONS_NS = (100, 10**3, 10**6, 10**9, 2 * 10**9)
_TIME_AND_SIZE = re.compile(r"([0-9a-f]{1,16})-([0-9a-f]+)")
_MD5 = re.compile(r"[0-9a-f]{32}")


def matches_etag(info: ObjectInfo, recorded_etag: str | None) -> bool:
    if recorded_etag is None or info.etag == recorded_etag:
        return recorded_etag is not None
    if _MD5.fullmatch(info.etag):
        # A multipart upload of one part, which an S3 tool has restored with a single PUT.
        return recorded_etag == hashlib.md5(bytes.fromhex(info.etag), usedforsecurity=False).hexdigest() + "-1"
    current_match, recorded_match = (_TIME_AND_SIZE.fullmatch(info.etag), _TIME_AND_SIZE.fullmatch(recorded_etag))
    if not current_match or not recorded_match or current_match[2] != recorded_match[2]:
        return False
    mtime_ns, drift_ns = (int(current_match[1], 16), abs(int(current_match[1], 16) - int(recorded_match[1], 16)))
    return any(mtime_ns % resolution == 0 and drift_ns < resolution for resolution in _MTIME_RESOLUTIONS_NS)
