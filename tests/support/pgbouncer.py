"""A real PgBouncer in transaction mode, in front of the tests' PostgreSQL server."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.minio import find_free_port
from tests.support.programs import require_program
from tests.support.waiting import wait_until

CONFIGURATION = """\
[databases]
* = host=127.0.0.1 port={postgres_port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
; Fewer than the clients, so that they share each server connection.
default_pool_size = 2
"""


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_pgbouncer(postgres):
    """Yields the URL of a new database behind it."""
    # Debian installs it in /usr/sbin, which only root has on the PATH.
    program, port = (shutil.which("pgbouncer", path="/usr/sbin") or require_program("pgbouncer"), find_free_port())
    path = postgres.directory / f"pgbouncer-{port}.ini"
    path.write_text(CONFIGURATION.format(postgres_port=postgres.port, port=port))
    path.chmod(0o644)
    with subprocess.Popen([program, path], user=postgres.user, cwd=postgres.directory) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            yield postgres.create_database().replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()
