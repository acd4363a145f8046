"""Claims jobs from the queue, and runs them on warm task processes."""
