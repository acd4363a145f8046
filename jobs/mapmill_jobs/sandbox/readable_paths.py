"""Which of the machine's files a script may read."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mapmill_jobs.sandbox.protocols import Access

SYSTEM_DIRECTORIES = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu")
# Listed individually, because /etc also contains passwords, keys and package index credentials.
ETC_PATTERNS = (
    *("alternatives", "ld.so.cache", "ld-musl-*.path", "os-release", "debian_version", "localtime", "timezone"),
    *("passwd", "group", "nsswitch.conf", "hosts", "services", "protocols"),
    *("mime.types", "apache2/mime.types", "httpd/mime.types", "fonts", "papersize"),
    *("ssl/openssl.cnf", "ssl/certs", "ssl/cert.pem", "ca-certificates/extracted", "crypto-policies"),
    *("pki/tls/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust/extracted", "pki/java"),
    *("java", "java-*", "mono", "perl", "php", "php.ini", "php.d", "python[23].*"),
    *("R/Renviron", "R/Rprofile.site", "R/ldpaths", "R/Makeconf", "R/repositories"),
)
DNS_CONFIG_FILES = ("/etc/resolv.conf", "/etc/gai.conf", "/etc/host.conf")
# Settings and applications' own code, which container images keep under /usr.
PRIVATE_DIRECTORIES = ("/usr/etc", "/usr/local/etc", "/usr/src", "/usr/local/src", "/usr/local/ssl/private")
SQLITE_SUFFIXES = ("-wal", "-shm", "-journal")


@dataclass(frozen=True)
class PathVisibility:
    """Real paths. A file is readable if its nearest listed ancestor is. A path in both sets is hidden."""

    readable: frozenset[str]
    hidden: frozenset[str]
    # The symbolic links through which the readable paths were named, with their targets.
    links: tuple[tuple[str, str], ...] = ()
    # The readable paths that are single system configuration files.
    config_files: frozenset[str] = frozenset()

    @classmethod
    def from_system(cls, hidden: Sequence[Path]) -> "PathVisibility":
        config_paths = [path for name in ETC_PATTERNS for path in glob.glob(f"/etc/{name}")]
        hidden_paths = {os.path.realpath(path) for path in hidden}
        hidden_paths |= {
            path + suffix for path in hidden_paths if not os.path.isdir(path) for suffix in SQLITE_SUFFIXES
        }
        hidden_paths |= {os.path.realpath(path) for path in PRIVATE_DIRECTORIES if os.path.isdir(path)}
        hidden_paths |= {
            private_path for path in config_paths for private_path in _find_private_paths(os.path.realpath(path))
        }
        config_files = frozenset(filter(os.path.isfile, config_paths))
        return cls(frozenset(), frozenset(hidden_paths), config_files=config_files)._with_readable_paths(
            [*SYSTEM_DIRECTORIES, *config_paths]
        )

    def with_task_paths(self, working_directory: Path, access: Access) -> "PathVisibility":
        return self._with_readable_paths(
            [working_directory, *access.read_only, *(DNS_CONFIG_FILES if access.network else ())]
        )

    def has_hidden_descendant(self, directory: str) -> bool:
        prefix = directory.rstrip("/") + "/"
        return any(path.startswith(prefix) for path in self.hidden)

    def _with_readable_paths(self, paths: Iterable[str | Path]) -> "PathVisibility":
        links = dict(self.links)
        real_paths = {_resolve_symlinks(os.path.abspath(path), links) for path in paths if os.path.exists(path)}
        return replace(self, readable=(self.readable | real_paths) - self.hidden, links=tuple(links.items()))


def _resolve_symlinks(path: str, links: dict[str, str]) -> str:
    """Return the real path of `path`, and add each symbolic link that it traverses to `links`."""
    real_path, components = "/", path.split("/")
    while components:
        next_path = os.path.normpath(os.path.join(real_path, components.pop(0)))
        if os.path.islink(next_path):
            links[next_path] = target = os.readlink(next_path)
            components[:0] = target.split("/")
            real_path = "/" if target.startswith("/") else real_path
        else:
            real_path = next_path
    return real_path


def _find_private_paths(path: str) -> Iterator[str]:
    """Yield the paths under `path` that are not world-readable. A script run by root could read them."""
    mode = os.lstat(path).st_mode if os.path.lexists(path) else stat.S_IROTH
    if not mode & stat.S_IROTH:
        yield path
    elif stat.S_ISDIR(mode):
        for entry in os.scandir(path):
            if not entry.is_symlink():
                yield from _find_private_paths(entry.path)
