"""mapmill on its defaults, from the REST submit to the job's end, with the input already uploaded."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.contenders import PYTHON
from benchmarks.jobs import Job
from mapmill import Client
from tests.support.service import Service


class Mapmill:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.client = Client(service.url, service.token)

    def upload(self, directory: Path) -> str:
        if not self.client.objects.exists(directory.name):
            self.client.upload(directory)
        return directory.name

    def build_spec(self, job: Job) -> dict[str, Any]:
        for script in job.scripts:
            self.client.upload(script)
        commands = {"mapper": job.mapper, "reducer": job.reducer, "combiner": job.combiner}
        files = [script.name for script in job.scripts]
        return {
            "input": self.upload(job.input()),
            "files": files,
            "reducers": job.reducers,
            "properties": job.properties,
            **commands,
        }

    def run(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        job = self.service.http.post("/jobs", params={"wait": 3600}, json=spec, timeout=3600).json()
        if job.get("state") != "succeeded":
            raise RuntimeError(f"The job did not succeed: {job.get('error', job)}")
        return job

    def prepare(self, job: Job) -> Callable[[], object]:
        spec = self.build_spec(job) | {"output": "out"}
        return lambda: self.run(spec)

    def clear(self) -> None:
        if self.client.objects.exists("out"):
            self.client.objects.delete("out", recursive=True)

    def list_parts(self) -> list[Path] | None:
        return sorted((self.service.home / "store/user/admin/out").glob("part-*"))


@contextmanager
def start_service(home: Path, **settings: str) -> Iterator[Mapmill]:
    """Warm, as a service that has been up for a while is."""
    with Service(home, {"MAPMILL_PYTHON": PYTHON, **settings}) as service:
        mapmill = Mapmill(service)
        mapmill.client.objects.write("warm-up.txt", b"word\n" * 100)
        for _ in range(3):
            mapmill.run({"input": "warm-up.txt", "mapper": "cat", "reducer": "cat", "maps": 8, "reducers": 4})
        yield mapmill
