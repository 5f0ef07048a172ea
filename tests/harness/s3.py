"""Real S3 servers on loopback, and a small client whose signing shares nothing with the driver under test."""

import hashlib
import hmac
import secrets
import socket
import subprocess
import time
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

from harness.client import Client
from harness.support import clean_env, conda_env, free_port, scratch_dir, sha256, spawn, wait_until

BUCKET = "checkpoints"


def canonical_query(query):
    return "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in sorted(query.items()))


def signature(secret, region, method, path, query, headers):
    """AWS Signature Version 4 over all of `headers`, whose names are in lower case."""
    stamp = headers["x-amz-date"]
    scope = [stamp[:8], region, "s3", "aws4_request"]
    lines = "".join(f"{name}:{value}\n" for name, value in sorted(headers.items()))
    request = [method, path, canonical_query(query), lines, ";".join(sorted(headers)), headers["x-amz-content-sha256"]]
    text = "\n".join(["AWS4-HMAC-SHA256", stamp, "/".join(scope), sha256("\n".join(request).encode())])
    key = f"AWS4{secret}".encode()
    for part in [*scope, text]:
        key = hmac.digest(key, part.encode(), hashlib.sha256)
    return key.hex()


class S3Server:
    """One bucket on one server. A subclass starts the server."""

    region = "us-east-1"

    def __init__(self):
        self.port = free_port()
        self.access_key = "GK" + secrets.token_hex(12)
        self.secret_key = secrets.token_hex(32)
        self.process = None

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    def stop(self):
        self.process.kill()
        self.process.wait()

    def signed_headers(self, method, path, query, body_digest):
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": urlsplit(self.endpoint).netloc, "x-amz-content-sha256": body_digest, "x-amz-date": stamp}
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.access_key}/{stamp[:8]}/{self.region}/s3/aws4_request,"
            f"SignedHeaders={';'.join(sorted(headers))},"
            f"Signature={signature(self.secret_key, self.region, method, path, query, headers)}"
        )
        return headers

    def request(self, method, key="", body=b"", query=None):
        query = query or {}
        path = quote(f"/{BUCKET}/{key}".rstrip("/"))
        headers = self.signed_headers(method, path, query, sha256(body))
        return Client(self.endpoint).request(method, f"{path}?{canonical_query(query)}", body, headers=headers)

    def keys(self, prefix):
        query = {"list-type": "2", "prefix": prefix}
        keys = []
        while True:
            page = ElementTree.fromstring(self.request("GET", query=query).ok())
            keys += [key.text for key in page.findall("{*}Contents/{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return keys
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def unfinished_uploads(self, prefix):
        """The keys of multipart uploads that were neither completed nor aborted."""
        page = ElementTree.fromstring(self.request("GET", query={"uploads": ""}).ok())
        return [key.text for key in page.findall("{*}Upload/{*}Key") if key.text.startswith(prefix)]

    def _launch(self, folder, command, **env):
        with (folder / "log").open("ab") as log:
            self.process = spawn(command, env=clean_env(HOME=folder, **env), stdout=log, stderr=subprocess.STDOUT)

        def listens():
            assert self.process.poll() is None, (folder / "log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens, f"{command[0]} to listen")


class Minio(S3Server):
    def __init__(self, folder=None, flags=()):
        super().__init__()
        self._flags = flags
        self._program = conda_env("s3") / "bin" / "minio"
        self._folder = folder or scratch_dir("minio")
        self.start()

    def start(self):
        self._launch(
            self._folder,
            [
                self._program,
                "server",
                "--quiet",
                *self._flags,
                "--address",
                f"127.0.0.1:{self.port}",
                self._folder / "data",
            ],
            MINIO_ROOT_USER=self.access_key,
            MINIO_ROOT_PASSWORD=self.secret_key,
            MINIO_BROWSER="off",
            MINIO_UPDATE="off",
            MINIO_API_ODIRECT="off",
        )
        wait_until(lambda: self.request("PUT").status in (200, 409), "MinIO to make the bucket")


class Garage(S3Server):
    region = "garage"

    def __init__(self):
        super().__init__()
        self._folder = scratch_dir("garage")
        rpc_address = f"127.0.0.1:{free_port()}"
        config = self._folder / "garage.toml"
        config.write_text(
            f'metadata_dir = "{self._folder}/meta"\n'
            f'data_dir = "{self._folder}/data"\n'
            'db_engine = "sqlite"\n'
            'compression_level = "none"\n'
            "replication_factor = 1\n"
            f'rpc_bind_addr = "{rpc_address}"\n'
            f'rpc_public_addr = "{rpc_address}"\n'
            f'rpc_secret = "{secrets.token_hex(32)}"\n'
            "[s3_api]\n"
            f's3_region = "{self.region}"\n'
            f'api_bind_addr = "127.0.0.1:{self.port}"\n'
            'root_domain = ".localhost"\n'
        )
        self._command = [conda_env("s3") / "bin" / "garage", "-c", config]
        self._launch(self._folder, [*self._command, "server"])
        wait_until(lambda: self._admin("status", check=False), "Garage to answer")
        node = self._admin("node", "id", "-q").partition("@")[0]
        self._admin("layout", "assign", "-z", "here", "-c", "100G", node)
        self._admin("layout", "apply", "--version", "1")
        self._admin("bucket", "create", BUCKET)
        self._admin("key", "import", "--yes", self.access_key, self.secret_key)
        self._admin("bucket", "allow", "--read", "--write", BUCKET, "--key", self.access_key)

    def _admin(self, *arguments, check=True):
        result = subprocess.run(
            [*self._command, *arguments], env=clean_env(), capture_output=True, text=True, check=False
        )
        assert not check or result.returncode == 0, result.stderr
        return result.stdout if result.returncode == 0 else ""
