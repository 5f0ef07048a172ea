"""A stand-in on loopback for the three services that give a role its keys: STS, a container's agent and IMDSv2."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

from harness.hub import Listener
from harness.support import scratch_dir

ROLE_ARN = "arn:aws:iam::123456789012:role/registry+ckptd"
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"
CONTAINER_PATH = "/v1/credentials/hunter2-path"
INSTANCE_TOKEN = "hunter2-imds=="
TELLING_HEADERS = ("Authorization", "Content-Type", "x-aws-ec2-metadata-token", "x-aws-ec2-metadata-token-ttl-seconds")


class _Exchange(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        headers = {name: self.headers[name] for name in TELLING_HEADERS if name in self.headers}
        status, text = self.server.owner.answer(self.command, self.path, headers, form)
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_PUT = do_POST = _serve


class AwsRoles:
    """The keys that it issues are good at `s3`. Every secret has `hunter2` in it, so that a log can be searched."""

    def __init__(self, s3):
        self._s3 = s3
        self.lifetime_s = 3600
        self.refusal = None  # (status, text) for every request
        self.answering = threading.Event()  # requests are held while this is clear
        self.answering.set()
        self.requests = []  # (method, path, headers, form)
        self.token_file = scratch_dir("roles") / "token"
        self.rotate_token()
        self._server = Listener(("127.0.0.1", 0), _Exchange, self)
        self.url = self._server.url

    def stop(self):
        self.answering.set()
        self._server.close()

    def rotate_token(self):
        """Replaces the pod's token, as Kubernetes does. The old one is refused from then on."""
        self.token = f"hunter2.{secrets.token_hex(8)}+/="
        self.token_file.with_name("new").write_text(self.token)
        self.token_file.with_name("new").rename(self.token_file)

    def env(self, source):
        """The variables of a machine that has this source."""
        return {
            "sts": {
                "AWS_WEB_IDENTITY_TOKEN_FILE": self.token_file,
                "AWS_ROLE_ARN": ROLE_ARN,
                "AWS_ENDPOINT_URL_STS": self.url,
            },
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": self.url + CONTAINER_PATH,
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": self.token_file,
            },
            "instance": {
                "AWS_EC2_METADATA_DISABLED": None,
                "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url,
                "AWS_METADATA_SERVICE_TIMEOUT": 60,
            },
        }[source]

    def issue(self, source, token_name="SessionToken"):
        """New keys, of which the access key starts with `source` and a dash."""
        access_key, secret_key, token = (f"{stem}-{secrets.token_hex(6)}" for stem in (source, "hunter2/", "hunter2+"))
        self._s3.issued[access_key] = (secret_key, token)
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.lifetime_s))
        return {"AccessKeyId": access_key, "SecretAccessKey": secret_key, token_name: token, "Expiration": expiry}

    def answer(self, method, path, headers, form):
        self.requests.append((method, path, headers, form))
        self.answering.wait()
        if self.refusal:
            return self.refusal
        if (method, path) == ("POST", "/"):
            return self._sts(form)
        if (method, path) == ("GET", CONTAINER_PATH):
            allowed = headers.get("Authorization") == self.token
            return (200, json.dumps(self.issue("container", "Token"))) if allowed else (401, "")
        return self._instance(method, path, headers)

    def _sts(self, form):
        if (form.get("WebIdentityToken"), form.get("RoleArn")) != (self.token, ROLE_ARN):
            return 400, sts_error("InvalidIdentityToken", "Incorrect token audience")
        keys = "".join(f"<{name}>{value}</{name}>" for name, value in self.issue("sts").items())
        action = form["Action"]
        result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
        return 200, f'<{action}Response xmlns="https://sts.amazonaws.com/doc/2011-06-15/">{result}</{action}Response>'

    def _instance(self, method, path, headers):
        if (method, path) == ("PUT", "/latest/api/token"):
            return (200, INSTANCE_TOKEN) if "x-aws-ec2-metadata-token-ttl-seconds" in headers else (400, "")
        if headers.get("x-aws-ec2-metadata-token") != INSTANCE_TOKEN:
            return 401, ""
        if path == ROLES_PATH + "node":
            return 200, json.dumps({"Code": "Success", **self.issue("instance", "Token")})
        return (200, "node") if path == ROLES_PATH else (404, "")


def sts_error(code, message):
    return f"<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
