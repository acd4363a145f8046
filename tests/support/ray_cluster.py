"""A real Ray cluster on one machine. Start it only where `is_isolated()`: Ray looks for an outside address."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.minio import find_free_port
from tests.support.waiting import wait_until

# Without root, the other namespaces must be inside a user namespace.
_USER_NAMESPACE_FLAGS = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
_PID_NAMESPACE_FLAGS = ["--pid", "--fork", "--mount-proc", "--kill-child"]


def is_isolated():
    """No interface but loopback is up. A new network may hold tunnels, which are down."""
    return len(subprocess.check_output(["ip", "-oneline", "link", "show", "up"]).splitlines()) == 1


def wrap_in_pid_namespace(*command):
    """Whatever `command` starts ends with it."""
    return ["unshare", *_PID_NAMESPACE_FLAGS, *command]


def wrap_in_network_namespace(*command):
    """`command` in a network with only loopback. Whatever it starts ends with it."""
    loopback = 'ip link set lo up && "$@"'
    return [
        "unshare",
        *_USER_NAMESPACE_FLAGS,
        "--net",
        *_PID_NAMESPACE_FLAGS,
        "sh",
        "-c",
        loopback,
        "sh",
        *map(str, command),
    ]


class RayCluster:
    """Nodes of one CPU each; the first is the head. Each has a home that only it can see."""

    def __init__(self, env):
        assert is_isolated()
        # Short, because it holds sockets.
        self.directory = Path(tempfile.mkdtemp(prefix="ray-"))
        self.port = find_free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.token_file = self.directory / "token"
        self.token_file.write_text(self.token)
        self.nodes = {}
        self._env = env
        self._start_count = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    @property
    def env(self):
        """What a worker needs in order to use it."""
        return {
            "MAPMILL_RAY_ADDRESS": self.address,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(self.token_file),
            "RAY_USAGE_STATS_ENABLED": "0",
        }

    def start(self, node_count=2):
        for index in range(node_count):
            self.start_node(index)

    def start_node(self, index):
        self._start_count += 1
        first_port = 10_000 + 200 * self._start_count
        head = ["--head", f"--port={self.port}", "--include-dashboard=false", f"--temp-dir={self.directory}"]
        command = [
            *(Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"),
            *([f"--address={self.address}"] if index else head),
            *("--node-ip-address=127.0.0.1", "--num-cpus=1", "--object-store-memory=100000000"),
            *(f"--min-worker-port={first_port}", f"--max-worker-port={first_port + 199}"),
        ]
        # Each node mounts its own disk at the same path, so another node's paths do not exist there.
        disk, home = self.get_disk_path(index), self.directory / "home"
        for directory in (disk, home):
            directory.mkdir(exist_ok=True)
        mounted = ["sh", "-c", f'mount --bind {disk} {home} && "$@"', "sh", *command]
        env = os.environ | self._env | self.env | {"HOME": str(home), "MAPMILL_HOME": str(home)}
        log = self.directory / f"node-{self._start_count}.log"
        with log.open("wb") as output:
            self.nodes[index] = node = subprocess.Popen(
                wrap_in_pid_namespace(*mounted),
                env=env | {"PYTHONUNBUFFERED": "1", "RAY_worker_niceness": "0"},
                stdout=output,
                stderr=output,
            )
        wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None, 120)
        assert node.poll() is None, log.read_text()

    def get_disk_path(self, index):
        return self.directory / f"disk-{index}"

    def kill_node(self, index):
        """As when its machine loses power, and comes back with an empty disk."""
        node = self.nodes.pop(index)
        node.kill()
        node.wait()
        shutil.rmtree(self.get_disk_path(index), ignore_errors=True)

    def stop(self):
        for index in list(self.nodes):
            self.kill_node(index)
