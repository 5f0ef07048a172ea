"""A registry's store as an operator sees it, from outside the server. Both kinds have the same methods."""

import fcntl

from harness.s3 import BUCKET
from harness.support import unique_name


def _has_no_writer(path):
    """A writer locks its file before it writes, and renames or removes it before it lets go."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return path.stat().st_size > 0
    except (FileNotFoundError, BlockingIOError):
        return False


class DiskStore:
    def __init__(self, root):
        self.root = root
        self.env = {}

    def keys(self, prefix=""):
        found = (str(path.relative_to(self.root)) for path in self.root.rglob("*") if path.is_file())
        return sorted(key for key in found if key.startswith(prefix) and not key.startswith(".staging/"))

    def read(self, key):
        return (self.root / key).read_bytes()

    def write(self, key, data):
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def remove(self, key):
        (self.root / key).unlink()

    def staged(self):
        """What writers have begun, and neither finished nor discarded. Manifests pass through at any time."""
        return sorted(path.name for path in self.root.glob(".staging/*") if _has_no_writer(path))


class S3Store:
    def __init__(self, s3):
        self.s3 = s3
        self.prefix = unique_name("registry") + "/"
        self.address = f"s3://{BUCKET}/{self.prefix[:-1]}"
        self.env = {
            "CKPTD_STORE": self.address,
            "CKPTD_S3_ENDPOINT": s3.endpoint,
            "CKPTD_S3_REGION": s3.region,
            "AWS_ACCESS_KEY_ID": s3.access_key,
            "AWS_SECRET_ACCESS_KEY": s3.secret_key,
        }

    def keys(self, prefix=""):
        return sorted(key.removeprefix(self.prefix) for key in self.s3.keys(self.prefix + prefix))

    def read(self, key):
        reply = self.s3.request("GET", self.prefix + key)
        assert reply.status == 200, reply
        return reply.body

    def write(self, key, data):
        self.s3.request("PUT", self.prefix + key, data).ok()

    def remove(self, key):
        self.s3.request("DELETE", self.prefix + key).ok()

    def staged(self):
        return sorted(self.s3.unfinished_uploads(self.prefix))
