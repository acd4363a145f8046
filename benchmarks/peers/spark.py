"""Real Spark in local mode, installed from PyPI beside the other peers. Needs `java`."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VERSION = "4.3.0"
_CACHE = Path(__file__).parents[1] / ".peer_cache"


def install_spark() -> Path:
    directory = _CACHE / f"spark-{VERSION}"
    if not directory.is_dir():
        _CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", f"{scratch}/spark"]
            subprocess.run([*pip, f"pyspark=={VERSION}"], check=True)
            Path(scratch, "spark").rename(directory)
    return directory


@contextmanager
def open_session(scratch: Path, cores: int = 2, **settings: str) -> Iterator[Any]:
    """A SparkSession with the settings that are fastest on one machine, and any others given."""
    packages = install_spark()
    sys.path.append(str(packages))
    os.environ.update(SPARK_HOME=str(packages / "pyspark"), SPARK_LOCAL_IP="127.0.0.1")
    from pyspark.sql import SparkSession

    # With a hosts file of its own, Java never asks DNS.
    (scratch / "spark-hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    options = {
        "spark.driver.memory": "6g",
        "spark.driver.extraJavaOptions": f"-XX:+UseParallelGC -Djdk.net.hosts.file={scratch / 'spark-hosts'}",
        "spark.driver.host": "127.0.0.1",
        "spark.local.dir": str(scratch / "spark-local"),
        "spark.log.level": "ERROR",
        "spark.shuffle.compress": "false",
        "spark.shuffle.spill.compress": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.shuffle.partitions": str(cores),
        "spark.sql.warehouse.dir": str(scratch / "spark-warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master(f"local[{cores}]").config(map=options | settings).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()
