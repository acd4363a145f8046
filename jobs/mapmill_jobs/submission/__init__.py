"""Turns a request into a queued job, with a private copy of every file except its stored input."""

from mapmill_jobs.submission.private_files import UploadedFile
from mapmill_jobs.submission.submitter import Submitter

__all__ = ["Submitter", "UploadedFile"]
