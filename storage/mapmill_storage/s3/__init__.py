"""A store in an S3-compatible bucket. Nothing outside this package imports boto3."""

from mapmill_storage.s3.store import S3Store

__all__ = ["S3Store"]
