"""Digests and signatures of texts."""

import hashlib
import hmac

from qoqivm.stdlib.registry import native


@native("hash.sha256")
def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@native("hash.hmacSha256")
def hmac_sha256(key: str, message: str) -> str:
    return hmac.digest(key.encode(), message.encode(), "sha256").hex()


@native("hash.same")
def same(left: str, right: str) -> bool:
    return hmac.compare_digest(left.encode(), right.encode())
