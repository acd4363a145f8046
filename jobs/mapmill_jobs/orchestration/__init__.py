"""Starts the steps of running workflows."""
