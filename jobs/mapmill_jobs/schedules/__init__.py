"""Schedules: each time that comes due is recorded as a run, and each run submits at most one job."""
