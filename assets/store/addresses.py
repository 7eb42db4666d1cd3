"""fsspec addresses, such as s3://bucket/videos, and the secrets that users may put in them."""

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import fsspec
from fsspec import AbstractFileSystem

from showtell.assets.errors import ShowtellError
from showtell.assets.store.keys import digest

# user:password@, where the password may hold any character; a token before an HTTP host; and a query.
SECRET = re.compile(
    r"(?<=://)[^/:]*:(?!\d+/).*?@(?=[^@/]*(?:/|$))|(?:(?<=http://)|(?<=https://))[^/]*@|\?\w+=.*"
)
# What the file systems of fsspec call these.
TIMES = ("LastModified", "last_modified", "mtime", "updated", "modified", "created")
TAGS = ("ETag", "etag", "generation")


def is_address(text: str) -> bool:
    return "://" in text


def without_secrets(value: Any) -> Any:
    """For a setting's value that is to be recorded or shown."""
    return SECRET.sub("", value) if isinstance(value, str) and is_address(value) else value


def open_address(url: str, key: str) -> tuple[AbstractFileSystem, str]:
    """The file system, and the path within it. `key` is the setting that holds the address."""
    secrets = SECRET.findall(url) if is_address(url) else []
    try:
        fs, path = fsspec.url_to_fs(url)
    except Exception as error:  # each library has its own
        said = str(error)
        for part in (part for secret in secrets for part in secret.strip("@?").split(":", 1) if part):
            said = said.replace(part, "***")
        raise ShowtellError(f"Cannot open {without_secrets(url)} ({key}): {said}") from None
    if any(secret in path for secret in secrets):  # every error that names a file would repeat it
        raise ShowtellError(
            f"{key} holds credentials that its file system does not take from an address. Write "
            f"{without_secrets(url)}, and give them in the environment: docs/scaling.md says how."
        )
    return fs, path.rstrip("/")


def version_of(about: Mapping[str, Any]) -> int:
    """From fsspec's details of a file, its time in nanoseconds.

    Servers keep whole seconds, so a hash of its tag and size stands in for the fraction.
    """
    time = next(filter(None, map(about.get, TIMES)), 0)
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    seconds = time.timestamp() if isinstance(time, datetime) else float(time)
    tag = next(filter(None, map(about.get, TAGS)), seconds)
    return int(seconds) * 10**9 + int(digest(str(tag), about["size"]), 16) % 10**9


@contextmanager
def remote_faults_explained() -> Iterator[None]:
    """A server's client raises errors of its own kinds, which are no fault of the code."""
    try:
        yield
    except ShowtellError, OSError:
        raise
    except Exception as error:
        modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)}
        if "fsspec.asyn" not in modules:
            raise
        raise ShowtellError(f"Cannot reach the store or the videos: {error}") from error
