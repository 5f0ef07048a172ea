"""Request bodies of a chosen size, both ordinary and as costly to parse as they can be made."""

import json
from typing import NamedTuple

from harness.support import sha256

SHARD = b"one shard"
MOST_FILES = 100_000
MOST_POINTS = 1_000_000


class Body(NamedTuple):
    method: str
    path: str  # below a run, or from the root; {project} stands for the run's
    data: bytes

    def send(self, run):
        return run.request(self.method, self.path.format(project=run.project), self.data)


def prepare(run):
    """Gives the run what the bodies below refer to."""
    run.save(0, SHARD)
    return run


def repeated(item, size):
    return b"[" + b",".join([item] * (size // (len(item) + 1))) + b"]"


def manifest(files):
    digest = sha256(SHARD)
    listed = [{"path": f"shards/part-{n:06}.bin", "sha256": digest, "size": len(SHARD)} for n in range(files)]
    return Body("PUT", "checkpoints/1", json.dumps({"files": listed}).encode())


def config(size):
    data = [{"path": f"corpus/part-{n:06}/0123456789abcdef.jsonl", "weight": n % 7} for n in range(size // 68)]
    return Body("PATCH", "", json.dumps({"config": {"data": data}}).encode())


def _rows(points):
    return ",".join(f'{{"step":{n},"loss":{n % 997}.5}}' for n in range(points)).encode()


def points_as_list(points):
    return Body("POST", "metrics", b"[" + _rows(points) + b"]")


def points_as_lines(points):
    return Body("POST", "metrics", _rows(points).replace(b"},", b"}\n"))


def points_as_trainer_state(points):
    return Body("POST", "metrics", b'{"epoch":1,"log_history":[' + _rows(points) + b'],"max_steps":9}')


def points_as_csv(points):
    return Body("POST", "metrics", ("step,loss\n" + "".join(f"{n},{n % 997}.5\n" for n in range(points))).encode())


def survey(names):
    folders = {"": [f"checkpoint-{n}/" for n in range(names // 100)]}
    for folder in folders[""]:
        folders[folder[:-1]] = [f"__{rank}_0.distcp" for rank in range(99)] + [".metadata"]
    return Body("POST", "/v1/layouts/survey", json.dumps({"folders": folders}).encode())


def _survey_of_log(size):
    line = '{"step":1,"a":' + repeated(b"{}", size).decode() + "}"
    question = {"folders": {"": ["step_1.pt", "log.jsonl"]}, "texts": {"log.jsonl": line}}
    return Body("POST", "/v1/layouts/survey", json.dumps(question).encode())


def _survey_of_twins(size):
    folders = {"": [f"run-{n}x/" for n in range(200)], "run-0x": [f"step_{n}.pt" for n in range(size // 4400)]}
    folders |= {f"run-{n}x": "run-0x" for n in range(1, 200)}
    return Body("POST", "/v1/layouts/survey", json.dumps({"folders": folders}).encode())


def _nested_names(size):
    members = b",".join(b'"%x":""' % n for n in range(size // 10))
    return Body("POST", "metrics", b'{"step":1,"' + b"n" * 200 + b'":{' + members + b"}}")


PATHS_INFO = "/api/models/{project}/run/paths-info/main"

# Each takes a size in bytes. The last is far smaller than that, and grows with it.
COSTLY = {
    "empty objects as a config": lambda size: Body("PATCH", "", b'{"config":{"a":%s}}' % repeated(b"{}", size)),
    "zeros as a config": lambda size: Body("PATCH", "", b'{"config":{"a":%s}}' % repeated(b"0", size)),
    "one string as a config": lambda size: Body("PATCH", "", b'{"config":{"a":"%s"}}' % (b"x" * size)),
    "empty objects as rows": lambda size: Body("POST", "metrics", repeated(b"{}", size)),
    "empty objects in a row": lambda size: Body("POST", "metrics", b'{"step":1,"x":1,"a":%s}' % repeated(b"{}", size)),
    "nested names in a row": _nested_names,
    "a CSV header, repeated": lambda size: Body("POST", "metrics", b"step,a\n1,1\n" + b"step,a\n" * (size // 7)),
    "a Hub form of one path": lambda size: Body("POST", PATHS_INFO, b"paths=model.bin&" * (size // 16)),
    "a Hub list of one path": lambda size: Body("POST", PATHS_INFO, b'{"paths":%s}' % repeated(b'"model.bin"', size)),
    "empty objects in a survey's log": _survey_of_log,
    "a survey of folders that share their names": _survey_of_twins,
}
