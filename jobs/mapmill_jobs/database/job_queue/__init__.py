"""The job queue: enqueueing, leases, state transitions and cancellation."""
