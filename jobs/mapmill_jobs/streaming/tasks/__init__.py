"""The code that runs in a task process."""
