import hashlib
import json
from collections.abc import Iterable
from itertools import batched

as_json = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: object) -> str:
    """32 hex characters that stand for any JSON values."""
    return hashlib.sha256(as_json(parts).encode()).hexdigest()[:32]


def digest_lists(*lists: Iterable[object]) -> str:
    """What `digest` gives for these as lists, without holding any of them whole."""
    hashed = hashlib.sha256(b"[")
    for number, values in enumerate(lists):
        hashed.update(b", [" if number else b"[")
        for later, group in enumerate(batched(values, 10_000)):
            hashed.update(f"{', ' if later else ''}{as_json(group)[1:-1]}".encode())
        hashed.update(b"]")
    hashed.update(b"]")
    return hashed.hexdigest()[:32]
