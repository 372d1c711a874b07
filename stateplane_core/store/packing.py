"""The compact forms of texts and lookup keys. Both are part of the stored format."""

import hashlib
import zlib
from functools import lru_cache


def compress(text: str) -> bytes:
    # The higher levels take several times as long, which is felt on a large output.
    return zlib.compress(text.encode("utf-8", "surrogatepass"), 6 if len(text) < 200_000 else 1)


def expand(data: bytes) -> str | None:
    """None if the data is damaged."""
    try:
        return zlib.decompress(data).decode("utf-8", "surrogatepass")
    except (zlib.error, UnicodeDecodeError, TypeError):
        return None


# Each prompt looks for nearly the same keys as the one before.
@lru_cache(256)
def key_hash(key: str) -> int:
    """64 bits: among a million keys in one session, a clash has odds of 1 in 37 million."""
    digest = hashlib.sha256(key.encode("utf-8", "surrogatepass")).digest()
    return int.from_bytes(digest[:8], "big", signed=True)
