"""The same jobs on two Ray nodes and on a worker's own two slots, with the same cores and the same MinIO."""

import pickle
import subprocess
import sys
from functools import partial

from benchmarks import data, jobs
from benchmarks.contenders import PYTHON
from benchmarks.contenders.service import start_service
from benchmarks.timing import Options, format_ratio, print_row, print_table, time_contenders
from tests.support.minio import MinioServer
from tests.support.ray_cluster import RayCluster, wrap_in_network_namespace

_NODES = 2
_SMALL = jobs.Job("20 MB sort", partial(data.generate_random_keys, 20), "cat", "cat")


def run_suite(options: Options) -> None:
    """In a network of its own, where Ray finds no outside address."""
    subprocess.run(wrap_in_network_namespace(sys.executable, "-m", __name__), input=pickle.dumps(options), check=True)


def _time_on_cluster(options: Options) -> None:
    print_table("On Ray, in seconds", ["Job", "The worker's own slots", f"{_NODES} Ray nodes", "Ratio"])
    with MinioServer(options.scratch / "minio") as minio:
        here, there = minio.create_bucket(), minio.create_bucket()
        with RayCluster(there.env | {"MAPMILL_PYTHON": PYTHON}) as ray:
            ray.start(_NODES)
            with (
                start_service(options.scratch / "pool", **here.env, MAPMILL_SLOTS=str(_NODES)) as pool,
                start_service(options.scratch / "ray", **there.env, **ray.env) as cluster,
            ):
                for job in filter(lambda job: options.is_selected(job.name), [_SMALL, *jobs.MAIN]):
                    runs = {"pool": pool.prepare(job), "ray": cluster.prepare(job)}
                    seconds = time_contenders(runs, options.repeats, lambda _: (pool.clear(), cluster.clear()))
                    print_row(job.name, *seconds.values(), format_ratio(seconds["ray"], seconds["pool"]))


if __name__ == "__main__":
    _time_on_cluster(pickle.load(sys.stdin.buffer))
