"""Each function injects a fault, and returns the seconds to wait before the installation is restored."""

from signal import SIGKILL, SIGSTOP, SIGTERM

from tests.chaos.installation import LEASE_SECONDS
from tests.support.processes import list_process_tree, send_signal

# Another worker checks for expired leases only on its heartbeat.
LEASE_EXPIRY_SECONDS = LEASE_SECONDS + 1.5


def kill_api(installation, rng):
    send_signal(_choose_subset(installation.list_api_processes(), rng), SIGKILL)
    return 0


def kill_workers(installation, rng):
    _end_processes(installation, _choose_subset(installation.list_worker_processes(), rng), SIGKILL)
    return rng.random()


def kill_task_processes(installation, rng):
    send_signal(_choose_subset(installation.list_task_processes(), rng), SIGKILL)
    return 0


def kill_everything(installation, rng):
    _end_processes(installation, installation.list_processes(), SIGKILL)
    if installation.is_cluster:
        kill_minio(installation, rng)
        kill_postgresql(installation, rng)
    return 0


def pause_worker(installation, rng):
    """Alone, while its tasks run on, or with all its processes, as when its machine is suspended."""
    includes_tasks = rng.random() < 0.5
    for worker in _choose_subset(installation.list_worker_processes(), rng)[:1]:
        installation.paused += [worker, *(worker.children(recursive=True) if includes_tasks else ())]
    send_signal(installation.paused, SIGSTOP)
    return LEASE_EXPIRY_SECONDS


def terminate_processes(installation, rng):
    installation.list_processes()
    for process in _choose_subset([installation.service.process, *installation.service.workers], rng):
        _end_processes(installation, list_process_tree(process)[:1], SIGTERM)
    return 0


def kill_postgresql(installation, rng):
    installation.postgres.stop()
    return rng.choice([0, LEASE_EXPIRY_SECONDS])


def kill_minio(installation, rng):
    installation.minio.stop()
    return rng.random()


def list_faults(installation):
    faults = [kill_api, kill_workers, kill_task_processes, kill_everything, pause_worker, terminate_processes]
    return faults + ([kill_postgresql, kill_minio] if installation.is_cluster else [])


def _choose_subset(items, rng):
    return rng.sample(items, rng.randint(1, len(items))) if items else []


def _end_processes(installation, processes, signal_number):
    installation.ending += processes
    send_signal(processes, signal_number)
