"""The requests of a push, one by one, and the bodies of Xet."""

import base64
import json
import struct

from registry.registry_tools import read_tar

from harness import sha256

LARGE_FOLDER = "Add files using upload-large-folder tool"
# An LZ4 frame of independent blocks of up to 256 KiB, without checksums.
LZ4_HEADER = bytes.fromhex("04224d186050fb")


class Repo:
    """A run, as a Hub client speaks to it."""

    def __init__(self, run):
        self.run = run
        self.id = f"{run.project}/{run.name}"
        self.api = f"/api/models/{self.id}"

    def via(self, client):
        return Repo(self.run.via(client))

    def create(self):
        return self.run.post("/api/repos/create", json={"organization": self.run.project, "name": self.run.name})

    def announce(self, files, revision="main", **more):
        listed = [{"path": path, "size": len(data), "sample": encode(data[:512])} for path, data in files.items()]
        return self.run.post(f"{self.api}/preupload/{revision}", json={"files": listed, **more})

    def commit(self, files, revision="main", summary="Upload", lines=(), **header):
        """`lines` are further (key, value) pairs, which come first."""
        pairs = [("header", {"summary": summary, **header}), *lines]
        pairs += [
            ("file", {"path": path, "content": encode(data), "encoding": "base64"}) for path, data in files.items()
        ]
        body = "".join(json.dumps({"key": key, "value": value}) + "\n" for key, value in pairs)
        return self.run.post(f"{self.api}/commit/{revision}", body)

    def push(self, files, revision="main", **options):
        """Returns the commit's id."""
        self.announce(files, revision).ok()
        return self.commit(files, revision, **options).ok()["commitOid"]

    def sha(self, revision="main"):
        return self.run.get(f"{self.api}/revision/{revision}").ok()["sha"]

    def files(self, revision="main"):
        if not self.run.get(f"{self.api}/tree/{revision}").ok():
            return {}
        return read_tar(self.run.get(f"checkpoints/{revision}/tar").ok())

    def branches(self):
        return {ref["name"]: ref["targetCommit"] for ref in self.run.get(f"{self.api}/refs").ok()["branches"]}

    def titles(self, revision="main"):
        return [commit["title"] for commit in self.run.get(f"{self.api}/commits/{revision}").ok()]

    def lfs_actions(self, data):
        order = {"operation": "upload", "objects": [{"oid": sha256(data), "size": len(data)}]}
        return self.run.post(f"/{self.id}.git/info/lfs/objects/batch", json=order).ok()["objects"][0].get("actions")


def encode(data):
    return base64.b64encode(data).decode()


def pointer(path, data):
    return "lfsFile", {"path": path, "algo": "sha256", "oid": sha256(data), "size": len(data)}


def numbered(count, content=b"new", start=0):
    return {f"f{n:03}": content for n in range(start, start + count)}


def lz4_frame(data):
    """One block of literals alone."""
    spare = len(data) - 15
    block = (bytes([len(data) << 4]) if spare < 0 else b"\xf0" + b"\xff" * (spare // 255) + bytes([spare % 255])) + data
    return LZ4_HEADER + struct.pack("<I", len(block)) + block + bytes(4)


def chunk(data, scheme=0):
    stored = [data, lz4_frame(data), lz4_frame(b"".join(data[k::4] for k in range(4)))][scheme]
    return b"\0" + len(stored).to_bytes(3, "little") + bytes([scheme]) + len(data).to_bytes(3, "little") + stored


def record(name, *words):
    """`name` is 64 hex digits."""
    return struct.pack("<4Q4I", *(int(name[at : at + 16], 16) for at in range(0, 64, 16)), *words)


def shard(*files):
    """Each file is (SHA-256 or None, terms), and a term is (xorb's name, bytes, first chunk, end chunk)."""
    records = [record("a" * 64, 2, 0, 0, 0)]
    for digest, terms in files:
        records.append(record("b" * 64, 1 << 31 | bool(digest) << 30, len(terms), 0, 0))
        records += [record(name, 0, *numbers) for name, *numbers in terms]
        records += [record("c" * 64, 0, 0, 0, 0)] * len(terms)
        records += [record(digest, 0, 0, 0, 0)] if digest else []
    return b"".join([*records, record("f" * 64, 0, 0, 0, 0)])
