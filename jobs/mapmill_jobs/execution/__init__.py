"""What a job runs with: its context, the process pool and scratch directories."""
