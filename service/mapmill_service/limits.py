"""The service's limits on requests, and the size of its I/O chunks."""

CHUNK_BYTES = 1 << 20
# A zip archive ends with its central directory, which is held in memory until then.
MAX_ZIP_ENTRIES = 100_000
MAX_WAIT_SECONDS = 3600
# Each open request holds one of the server's threads.
MAX_OPEN_REQUESTS = 500
# A caller may have no more requests open than remain free of this total, so later callers always find some free.
SHARED_OPEN_REQUESTS = 1500
# Any caller may have this many, even if none of the shared total is free, up to `MAX_TOTAL_OPEN_REQUESTS`.
MIN_OPEN_REQUESTS = 8
MAX_TOTAL_OPEN_REQUESTS = 1900
# Requests of one caller that are parsed or validated at once. Each takes memory, and competes for the GIL.
MAX_CONCURRENT_VALIDATIONS = 8
# Fields up to this size are read without a validation slot, and are all that a caller without a token may send.
SMALL_FIELDS_BYTES = 64 << 10
# An idle caller may send this many seconds' worth of requests in one burst.
BURST_SECONDS = 30
