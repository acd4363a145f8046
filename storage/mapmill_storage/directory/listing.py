"""Lists a directory in S3 key order, at a cost of one stat for each entry that is consumed."""

import heapq
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mapmill_storage.directory import disk
from mapmill_storage.store import ObjectInfo


@dataclass(frozen=True)
class Listing:
    """Follows links. Omits anything that is neither a file nor a directory, such as a pipe or a broken link."""

    root: Path
    staging_directory: Path
    recursive: bool
    after: str

    def iter_entries(self, prefix: str, ancestor_ids: tuple[tuple[int, int], ...] = ()) -> Iterator[ObjectInfo]:
        directory = f"{self.root}/{prefix}"
        file_stat = disk.stat_if_exists(directory)
        # A link to an ancestor directory would recurse forever.
        if file_stat is None or (directory_id := (file_stat.st_dev, file_stat.st_ino)) in ancestor_ids:
            return
        names = self._list_candidate_names(directory, prefix)
        heapq.heapify(names)
        while names:
            name = heapq.heappop(names)
            key = prefix + name
            if name.endswith("/"):
                is_empty = True
                if self.recursive and (key > self.after or self.after.startswith(key)):
                    for info in self.iter_entries(key, (*ancestor_ids, directory_id)):
                        is_empty = False
                        yield info
                if is_empty and key > self.after:
                    yield ObjectInfo(key)
            elif file_stat := disk.stat_if_exists(directory + name):
                if stat.S_ISDIR(file_stat.st_mode):
                    # The slash can change its sort position: `a.txt` comes before `a/`.
                    if name != self.staging_directory.name or Path(directory, name).resolve() != self.staging_directory:
                        heapq.heappush(names, name + "/")
                elif stat.S_ISREG(file_stat.st_mode) and key > self.after:
                    yield disk.make_object_info(key, file_stat)

    def _list_candidate_names(self, directory: str, prefix: str) -> list[str]:
        """Return the names that may sort after `self.after`, whether they are files or directories."""
        try:
            names = os.listdir(directory)  # noqa: PTH208 - a Path for each name would take most of the time
        except (FileNotFoundError, NotADirectoryError):
            return []
        if self.after <= prefix:
            return names
        if not self.after.startswith(prefix):
            return []
        after_name = self.after.removeprefix(prefix)
        after_prefixes = {after_name[:length] for length in range(1, len(after_name) + 1)}
        return [name for name in names if name > after_name or name in after_prefixes]
