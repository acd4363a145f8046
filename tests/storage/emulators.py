"""Proxy actions that apply a hosted service's rules to MinIO. `applied_count` counts their uses."""

import hashlib
import re
from base64 import b64encode
from collections import defaultdict

import boto3

from tests.storage.proxy import relay_request, respond_with, respond_with_error


class Emulator:
    def __init__(self, bucket):
        self.bucket = bucket
        self.applied_count = 0

    def __call__(self, exchange):
        action = self.choose_action(exchange)
        self.applied_count += action is not None
        (action or relay_request)(exchange)


class Aws(Emulator):
    """A delete takes precedence over the multipart uploads to its key that began before it.

    Their completion gets 409 if it is conditional. Otherwise it gets 200 and creates no object.
    """

    def __init__(self, bucket):
        super().__init__(bucket)
        self.upload_ids = defaultdict(set)
        self.superseded_ids = set()
        self.client = boto3.Session(bucket.access_key, bucket.secret_key).client("s3", endpoint_url=bucket.endpoint)

    def choose_action(self, exchange):
        upload_id = exchange.query.get("uploadId")
        if exchange.command == "PUT" and upload_id:
            self.upload_ids[exchange.key].add(upload_id)
        elif exchange.command == "DELETE" and not upload_id:
            self.superseded_ids |= self.upload_ids[exchange.key]
        elif "delete" in exchange.query:
            for key in re.findall("<Key>(.*?)</Key>", exchange.body.decode()):
                self.superseded_ids |= self.upload_ids[key]
        elif exchange.is_completion and upload_id in self.superseded_ids:
            if is_conditional(exchange):
                return respond_with_error(409, "ConditionalRequestConflict")
            self.client.abort_multipart_upload(Bucket=self.bucket.name, Key=exchange.key, UploadId=upload_id)
            return respond_with(
                200, '<CompleteMultipartUploadResult><ETag>"0-1"</ETag></CompleteMultipartUploadResult>'
            )
        return None


class ObjectLock(Emulator):
    """A bucket with a default retention period requires a checksum of each object and part."""

    def choose_action(self, exchange):
        md5 = b64encode(hashlib.md5(exchange.body).digest()).decode()
        is_upload = exchange.command == "PUT" and "x-amz-copy-source" not in exchange.headers
        if is_upload and exchange.headers["Content-MD5"] != md5:
            return respond_with_error(400, "InvalidRequest", "Content-MD5 OR x-amz-checksum- HTTP header is required")
        return None


class BackblazeB2(Emulator):
    """Has no conditional writes."""

    def choose_action(self, exchange):
        return respond_with_error(501, "NotImplemented") if is_conditional(exchange) else None


class GoogleCloudStorage(Emulator):
    """Has no DeleteObjects."""

    def choose_action(self, exchange):
        return respond_with_error(400, "NotImplemented") if "delete" in exchange.query else None


class Ceph(Emulator):
    """Compares If-Match with the ETag without removing the quotes."""

    def choose_action(self, exchange):
        is_quoted = is_conditional(exchange) and exchange.headers.get("If-Match", "").startswith('"')
        return respond_with_error(412, "PreconditionFailed") if is_quoted else None


class CloudflareR2(Emulator):
    """All parts but the last have one size, and the last is no larger."""

    def __init__(self, bucket):
        super().__init__(bucket)
        self.part_sizes = defaultdict(dict)

    def choose_action(self, exchange):
        sizes = self.part_sizes[exchange.query.get("uploadId")]
        if "partNumber" in exchange.query:
            sizes[int(exchange.query["partNumber"])] = len(exchange.body)
        elif exchange.is_completion and any(
            size > sizes[1] or (size < sizes[1] and number < len(sizes)) for number, size in sizes.items()
        ):
            return respond_with_error(400, "InvalidPart", "All non-trailing parts must have the same length.")
        return None


def is_conditional(exchange):
    is_change = exchange.command not in ("GET", "HEAD")
    return is_change and ("If-Match" in exchange.headers or "If-None-Match" in exchange.headers)
