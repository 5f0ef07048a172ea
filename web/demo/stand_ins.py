"""The services that the demo's registry talks to, besides the Hub. Both are on loopback."""

import http.server
import json
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from hub import Listener  # type: ignore[attr-defined]  # tests/harness/hub.py, not the folder tests/hub
from signing import jwk, jwt

CLIENT_ID = "ckptd-demo"


class Quiet(http.server.BaseHTTPRequestHandler):
    server: Listener

    def log_message(self, *_):
        pass

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"])).decode()

    def answer(self, status, content=None, location=None):
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(data)


class Receiver(Quiet):
    """Takes a webhook's deliveries, except at /fails."""

    def do_POST(self):
        self.body()
        self.answer(503 if self.path == "/fails" else 200)


class Provider(Quiet):
    """Signs everybody in, unasked, as one member of the group `demo`. The code that it hands out is the nonce."""

    def do_GET(self):
        issuer, target = self.server.url, urlsplit(self.path)
        asked = dict(parse_qsl(target.query))
        if target.path == "/authorize":
            back = urlencode({"code": asked["nonce"], "state": asked["state"]})
            self.answer(302, location=f"{asked['redirect_uri']}?{back}")
        elif target.path == "/keys":
            self.answer(200, {"keys": [jwk("rsa")]})
        else:
            paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
            self.answer(200, {"issuer": issuer, **{name: f"{issuer}/{path}" for name, path in paths.items()}})

    def do_POST(self):
        now = int(time.time())
        nonce = dict(parse_qsl(self.body()))["code"]
        grant = {"iss": self.server.url, "aud": CLIENT_ID, "iat": now, "exp": now + 600, "nonce": nonce}
        person = {"sub": "demo", "email": "demo@example.com", "email_verified": True, "groups": ["demo"]}
        token = jwt(grant | person)
        self.answer(200, {"id_token": token, "access_token": "unused", "token_type": "Bearer"})


def serve(handler):
    return Listener(("127.0.0.1", 0), handler, None)


def sign_on_flags(provider):
    return ["--oidc-issuer", provider.url, "--oidc-client-id", CLIENT_ID, "--oidc-roles", "demo=admin:*"]
