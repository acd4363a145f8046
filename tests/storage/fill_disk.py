"""Run as `fill_disk.py DIRECTORY` on a 1 MiB disk: overflows it, then checks that its space is free again."""

import sys

from mapmill_storage import StoreFullError, open_store

store = open_store(sys.argv[1])
store.put("a", [b"old"])
try:
    store.put("a", [bytes(2 << 20)])
except StoreFullError as error:
    print(error)
print(store.open("a").read(), store.put("b", [bytes(900_000)]).size)
