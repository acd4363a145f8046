"""Processes that a test started, and their descendants."""

from contextlib import suppress

import psutil


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def list_process_tree(popen):
    """Return the process and its descendants, each parent before its children."""
    if popen.poll() is None:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(popen.pid)
            return [root, *root.children(recursive=True)]
    return []


def send_signal(processes, signal_number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal_number)


def find_by_command_line(processes, text):
    """Return the processes whose command line contains `text`."""
    matches = []
    for process in processes:
        with suppress(psutil.Error):
            if text in " ".join(process.cmdline()):
                matches.append(process)
    return matches
