"""Finds the pyarrow filesystem that reaches a bucket."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from typing import Any

from pyarrow import fs

from tallygram.errors import TallygramError


@cache
def object_store(scheme: str, bucket: str, endpoint: str | None, region: str | None) -> Any:
    """`endpoint` and `region` are the user's settings for S3."""
    if scheme == "s3":
        region = _region_of(bucket, endpoint, region or "us-east-1")
        connect = partial(fs.S3FileSystem, endpoint_override=endpoint, region=region)
    elif scheme in ("gs", "gcs"):
        connect = partial(fs.GcsFileSystem, retry_time_limit=timedelta(seconds=15))
    else:
        raise TallygramError(f"cannot read {scheme}:// addresses; use a path, s3:// or gs://")
    return _signed_or_public(connect, bucket)


def _region_of(bucket: str, endpoint: str | None, usual: str) -> str:
    """S3 names a bucket's region even as it refuses or redirects a request for it.

    pyarrow's own look-up cannot be sent to another endpoint.
    """
    import requests

    server = endpoint or f"s3.{usual}.amazonaws.com{'.cn' * usual.startswith('cn-')}"
    server = server if "://" in server else f"https://{server}"
    try:
        answer = requests.head(f"{server.rstrip('/')}/{bucket}", timeout=10)
    except requests.RequestException:
        return usual
    return answer.headers.get("x-amz-bucket-region") or usual


def _signed_or_public(connect: Callable[..., Any], bucket: str) -> Any:
    """Credentials that are missing or out of date do not bar a public bucket."""
    signed = connect()
    for store in signed, connect(anonymous=True):
        with suppress(OSError):
            store.get_file_info(bucket)
            return store
    return signed  # they may be good for only a part of the bucket
