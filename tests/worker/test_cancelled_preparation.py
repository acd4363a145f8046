"""A cancellation, or the worker's death, stops the preparation that precedes a job's first task."""

import io
import os
import socket
import threading
import zipfile

import pytest

from mapmill_jobs.core.cancellation import cancellation_scope
from mapmill_jobs.core.errors import CancelledError
from mapmill_jobs.runtimes.file_installation import install_job_file
from tests.support.backend import Deployment, create_upload
from tests.support.processes import find_by_command_line, has_exited
from tests.support.waiting import wait_until


def test_pip_is_killed_on_cancellation_and_on_worker_death(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_index:
        unresponsive_index.settimeout(60)
        env = {name: "" for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")}
        env |= {"PIP_INDEX_URL": f"http://127.0.0.1:{unresponsive_index.getsockname()[1]}", "PIP_TIMEOUT": "600"}
        with Deployment(tmp_path, env | {"PIP_CONFIG_FILE": os.devnull}, sandbox="none") as site:
            worker = site.start_worker()
            for interrupt in (lambda job: site.jobs.cancel_job(site.admin, job.id), lambda job: worker.kill()):
                job = site.submit(requirements=["greeting"])
                with unresponsive_index.accept()[0]:
                    pip_processes = find_by_command_line(worker.list_descendants(), "greeting")
                    assert pip_processes
                    interrupt(job)
                    wait_until(lambda: all(map(has_exited, pip_processes)))  # noqa: B023


def test_compiler_is_killed_on_cancellation(tmp_path):
    (bin_directory := tmp_path / "bin").mkdir()
    for name in ("mcs", "mono"):
        (bin_directory / name).write_text("#!/bin/sh\nexec sleep 601\n")
        (bin_directory / name).chmod(0o755)
    with Deployment(tmp_path, {"PATH": f"{bin_directory}:{os.defpath}"}, sandbox="none") as site:
        worker = site.start_worker()
        job = site.submit(create_upload("mapper", "Mapper.cs", "class Mapper { static void Main() {} }"))
        compilers = wait_until(lambda: find_by_command_line(worker.list_descendants(), "sleep 601"))

        site.jobs.cancel_job(site.admin, job.id)

        wait_until(lambda: all(map(has_exited, compilers)) and not list(site.backend.home.glob("scratch/*/*")), 20)


@pytest.mark.parametrize("archive", [None, "a.zip"])
def test_download_and_extraction_stop_on_cancellation(tmp_path, archive):
    stop_event, source = threading.Event(), io.BytesIO()
    with zipfile.ZipFile(source, "w") as zip_file:
        zip_file.writestr("member", bytes(8 << 20))
    source.seek(0)
    stop_event.set()

    with cancellation_scope(stop_event), pytest.raises(CancelledError):
        install_job_file(tmp_path, "a", source, archive=archive)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) == 0
