import hashlib
import json


def digest(*parts: object) -> str:
    """32 hex characters that stand for any JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
