"""The SQL layer: users, jobs, leases, logs, workflow state and published files."""
