"""A real SeaweedFS server, and fresh buckets on it."""

import json
import os
import subprocess
from contextlib import suppress

import pytest
from minio.error import MinioException
from urllib3.exceptions import HTTPError

from tests.support.minio import Bucket, find_free_port
from tests.support.programs import require_program
from tests.support.waiting import wait_until


def build_command(directory, s3_port):
    credentials = [{"accessKey": Bucket.access_key, "secretKey": Bucket.secret_key}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = ["master.port", "volume.port", "filer.port"]
    options = {
        **{name: find_free_port() for name in [*ports, *(f"{port}.grpc" for port in ports), "s3.port.grpc"]},
        "dir": directory,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        # A single master needs no leader election.
        "master.peers": "none",
        "master.electionTimeout": "200ms",
        "master.heartbeatInterval": "50ms",
        # Each bucket takes volumes of its own.
        "master.volumeSizeLimitMB": 64,
        "volume.max": 10_000,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port": s3_port,
        "s3.port.iceberg": 0,
    }
    return [require_program("weed"), "server", *(f"-{name}={value}" for name, value in options.items())]


@pytest.fixture(scope="session")
def seaweedfs_endpoint(tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("seaweedfs"), find_free_port()
    endpoint, log = f"http://127.0.0.1:{port}", directory / "weed.log"
    env = {"PATH": os.environ["PATH"], "HOME": str(directory), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    command = build_command(directory, port)

    def is_ready():
        assert process.poll() is None, log.read_text()
        with suppress(HTTPError, MinioException):
            return Bucket.create(endpoint)

    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=directory, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            wait_until(is_ready, 90)
            yield endpoint
        finally:
            process.kill()


@pytest.fixture
def seaweedfs_bucket(seaweedfs_endpoint):
    return Bucket.create(seaweedfs_endpoint)
