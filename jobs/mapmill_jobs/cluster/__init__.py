"""Runs a streaming job's tasks on a Ray cluster. Only `driver` and `remote_function` import Ray.

In the worker, `runner` groups tasks into batches and `connection` sends them. On a node, `task_batch` runs them,
in the directories that `node` manages. `shuffle_storage` moves map output between nodes.
"""
