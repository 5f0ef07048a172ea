"""OpenID Connect providers on loopback: npm's oidc-provider, and a stand-in that can be made to misbehave."""

import base64
import contextlib
import hashlib
import http.server
import json
import secrets
import subprocess
import threading
import time
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, quote, urlsplit

from harness.client import Client
from harness.hub import Listener
from harness.signing import base64url, jwk, jwt, without_none
from harness.support import ROOT, clean_env, conda_env, npm_install, spawn

CLIENT_ID = "ckptd"
CLIENT_SECRET = "a secret: with/odd+signs&such"
PROVIDER = ROOT / "tests" / "access" / "provider"


def provider_flags(issuer, *rules):
    roles = [word for rule in rules for word in ("--oidc-roles", rule)]
    return ["--oidc-issuer", issuer, "--oidc-client-id", CLIENT_ID, "--oidc-client-secret", CLIENT_SECRET, *roles]


@contextlib.contextmanager
def real_provider(port, origin, accounts):
    """Serves http://localhost:PORT, which for a browser is another site than a ckptd on 127.0.0.1."""
    npm_install(PROVIDER)
    client = {
        "client_id": CLIENT_ID,
        "client_secret": CLIENT_SECRET,
        "redirect_uris": [f"{origin}/v1/sign-on/callback"],
    }
    settings = json.dumps({"port": port, "client": client, "accounts": accounts})
    with spawn(
        [conda_env("node") / "bin/node", PROVIDER / "provider.js", settings],
        env=clean_env(),
        stdout=subprocess.PIPE,
        text=True,
    ) as node:
        try:
            assert any(line == "ready\n" for line in node.stdout), "the provider did not start"
            yield
        finally:
            node.kill()


def cookies_of(response):
    return SimpleCookie("\n".join(response.headers.get_all("Set-Cookie", [])))


class _Exchange(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.owner._answer(self)
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class StandInProvider:
    """Checks the client and PKCE as a real one does, and then says whatever the test has told it to."""

    def __init__(self):
        self._grants = {}
        self.answering = threading.Event()
        self.reset()
        self._server = Listener(("127.0.0.1", 0), _Exchange, self)
        self.issuer = f"{self._server.url}/realm"

    def reset(self):
        self.about = {}  # changes to the discovery document
        self.keys = ["rsa-other", "rsa", "ec"]
        self.requests = []
        self.answering.set()

    def close(self):
        self.answering.set()
        self._server.close()

    def _answer(self, handler):
        name = handler.path.removeprefix("/realm/")
        self.requests.append(name)
        self.answering.wait()
        if name == ".well-known/openid-configuration":
            endpoints = {f"{kind}_endpoint": f"{self.issuer}/{kind}" for kind in ("authorization", "token", "userinfo")}
            return 200, without_none(
                {"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys", **endpoints, **self.about}
            )
        if name == "keys":
            return 200, {"keys": [jwk(item) if isinstance(item, str) else item for item in self.keys]}
        if name == "userinfo":
            return self._grants[handler.headers["Authorization"].removeprefix("Bearer ")]["userinfo"]
        if name == "token":
            form = dict(parse_qsl(handler.rfile.read(int(handler.headers["Content-Length"])).decode()))
            return self._redeem(handler.headers["Authorization"], form)
        return 404, "no such page"

    def _redeem(self, authorization, form):
        method, *_ = self.about.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        basic = "Basic " + base64.b64encode(f"{CLIENT_ID}:{quote(CLIENT_SECRET, safe='')}".encode()).decode()
        expected = {
            "client_secret_basic": (basic, None, None),
            "client_secret_post": (None, CLIENT_ID, CLIENT_SECRET),
            "none": (None, CLIENT_ID, None),
        }
        if (authorization, form.get("client_id"), form.get("client_secret")) != expected[method]:
            return 401, {"error": "invalid_client"}
        grant = self._grants.get(form["code"])
        challenge = base64url(hashlib.sha256(form["code_verifier"].encode()).digest())
        if not grant or (challenge, form["redirect_uri"]) != (grant["code_challenge"], grant["redirect_uri"]):
            return 400, {"error": "invalid_grant", "error_description": "the code is another's"}
        return 200, {"id_token": grant["id_token"], "access_token": form["code"], "token_type": "Bearer"}

    def authorize(self, server, claims, make=jwt, userinfo=None, page=None):
        """Begins a sign-in. Gives the browser's Cookie header, and the query that the provider sends it back with."""
        start = server.get("/v1/sign-on", next=page)
        assert start.status == 302, start
        asked = dict(parse_qsl(urlsplit(start.headers["Location"]).query))
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        now = int(time.time())
        usual = {"iss": self.issuer, "aud": asked["client_id"], "iat": now, "exp": now + 600, "nonce": asked["nonce"]}
        code = secrets.token_hex(8)
        self._grants[code] = {
            **asked,
            "id_token": make(without_none({**usual, **claims})),
            "userinfo": userinfo or (200, {"sub": claims["sub"]}),
        }
        cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in cookies_of(start).items())
        return {"Cookie": cookie}, {"code": code, "state": asked["state"]}

    def come_back(self, server, claims, **options):
        """The reply to the browser's return."""
        headers, query = self.authorize(server, claims, **options)
        return server.get("/v1/sign-on/callback", headers=headers, **query)

    def sign_in(self, server, claims, **options):
        """A client with the session's cookie."""
        response = self.come_back(server, claims, **options)
        assert response.status == 302, response
        cookie = f"ckptd_session={cookies_of(response)['ckptd_session'].value}"
        return Client(server.url, {"Cookie": cookie, "X-Requested-With": "ckptd"})


def claims_of(name, *groups):
    return {"sub": f"id-of-{name}", "email": f"{name}@example.com", "email_verified": True, "groups": list(groups)}
