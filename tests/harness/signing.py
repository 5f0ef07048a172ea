"""Keys and signed tokens, as an OpenID Connect provider makes them. The demo uses this too."""

import base64
import functools
import hmac
import json

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _number(value, size=None):
    return base64url(value.to_bytes(size or (value.bit_length() + 7) // 8, "big"))


@functools.cache
def key(name):
    """The same private key for the same name. Those that start with `ec` are on P-256."""
    return ec.generate_private_key(ec.SECP256R1()) if name.startswith("ec") else rsa.generate_private_key(65537, 2048)


def jwk(name):
    public = key(name).public_key().public_numbers()
    if name.startswith("ec"):
        return {"kid": name, "kty": "EC", "crv": "P-256", "x": _number(public.x, 32), "y": _number(public.y, 32)}
    return {"kid": name, "kty": "RSA", "n": _number(public.n), "e": _number(public.e)}


def _signature(algorithm, name, data):
    if algorithm == "none":
        return b""
    if algorithm == "HS256":
        return hmac.digest(name.encode(), data, "sha256")
    if algorithm == "ES256":
        pair = utils.decode_dss_signature(key(name).sign(data, ec.ECDSA(hashes.SHA256())))
        return b"".join(half.to_bytes(32, "big") for half in pair)
    scheme = padding.PSS(padding.MGF1(hashes.SHA256()), 32) if algorithm == "PS256" else padding.PKCS1v15()
    return key(name).sign(data, scheme, hashes.SHA256())


def without_none(members):
    return {name: value for name, value in members.items() if value is not None}


def jwt(claims, signer="rsa", **header):
    header = without_none({"alg": "RS256", "kid": signer, **header})
    signed = ".".join(base64url(json.dumps(part).encode()) for part in (header, claims))
    return f"{signed}.{base64url(_signature(header['alg'], signer, signed.encode()))}"
