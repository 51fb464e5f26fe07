"""Ed25519 signatures. A bundle's is over its manifest, which has the checksums of all its other parts."""

import json

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


def public_key(private: bytes) -> str:
    return Ed25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw().hex()


def sign(content: bytes, private: bytes) -> bytes:
    signature = Ed25519PrivateKey.from_private_bytes(private).sign(content)
    return json.dumps({"key": public_key(private), "signature": signature.hex()}).encode()


def signer(content: bytes, signature: bytes) -> str:
    """The public key that signed `content`. Whether to trust that key is the caller's question."""
    stated = json.loads(signature)
    key = bytes.fromhex(stated["key"])
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(bytes.fromhex(stated["signature"]), content)
    except InvalidSignature:
        raise ValueError("it was changed after it was signed") from None
    return key.hex()
