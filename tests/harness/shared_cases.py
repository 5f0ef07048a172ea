"""What clients must work out for themselves. The tests of the server, the command and Python all run these tables."""

from typing import NamedTuple

import pytest

# Choosing files

PATHS = ["[x].dat", "a.dat", "m.dat", "opt/r0.st", "opt/sub/r1.st", "optimum.txt", "z/opt", "é.dat", "模型.txt"]
FILES = {path: path.encode() for path in PATHS}


def all_but(*paths):
    return [path for path in PATHS if path not in paths]


class Choice(NamedTuple):
    include: list
    exclude: list
    chosen: list


CHOICES = [
    Choice([], [], PATHS),
    Choice(["opt"], [], ["opt/r0.st", "opt/sub/r1.st"]),
    Choice(["opt/"], [], ["opt/r0.st", "opt/sub/r1.st"]),
    Choice(["opt/sub"], [], ["opt/sub/r1.st"]),
    Choice(["opt*"], [], ["opt/r0.st", "opt/sub/r1.st", "optimum.txt"]),
    Choice(["*/sub"], [], ["opt/sub/r1.st"]),
    Choice(["*opt/"], [], ["opt/r0.st", "opt/sub/r1.st"]),
    Choice(["*.st"], [], ["opt/r0.st", "opt/sub/r1.st"]),
    Choice(["a.dat", "z"], [], ["a.dat", "z/opt"]),
    Choice(["[^m].dat"], [], ["a.dat", "é.dat"]),
    Choice(["[!m].dat"], [], ["a.dat", "é.dat"]),
    Choice(["[a-l].dat"], [], ["a.dat"]),
    Choice(["*r[[:digit:]].st"], [], ["opt/r0.st", "opt/sub/r1.st"]),
    Choice(["?.dat"], [], ["a.dat", "m.dat", "é.dat"]),
    Choice(["??.*"], [], ["模型.txt"]),
    Choice(["[一-龥]*"], [], ["模型.txt"]),
    Choice([r"\[x].dat"], [], ["[x].dat"]),
    Choice(["[[]x].dat"], [], ["[x].dat"]),
    Choice(["[x*"], [], ["[x].dat"]),
    Choice([""], [], PATHS),
    Choice(["", "a.dat"], [], ["a.dat"]),
    Choice(["op"], [], []),
    Choice(["r0.st"], [], []),
    Choice(["a.dat/"], [], []),
    Choice(["A.DAT"], [], []),
    Choice(["[è]*"], [], []),
    Choice([], [""], PATHS),
    Choice([], ["opt"], all_but("opt/r0.st", "opt/sub/r1.st")),
    Choice([], ["[^m].dat", "z/"], all_but("a.dat", "é.dat", "z/opt")),
    Choice(["opt"], ["*/sub/"], ["opt/r0.st"]),
    Choice(["a.dat"], ["*"], []),
]


def each_choice(with_exclude=True):
    choices = [choice for choice in CHOICES if with_exclude or not choice.exclude]
    return pytest.mark.parametrize("choice", choices, ids=lambda choice: f"{choice.include}-{choice.exclude}")


# Retrying


class Answer(NamedTuple):
    status: int  # 0: the connection closes with no reply
    code: str  # of the registry's error; empty for a page of a proxy's
    retried: bool


ANSWERS = [
    Answer(0, "", True),
    Answer(400, "bad_request", False),
    Answer(401, "unauthorized", False),
    Answer(404, "no_run", False),
    Answer(404, "", False),
    Answer(408, "", True),
    Answer(409, "conflict", False),
    Answer(409, "upload_busy", True),
    Answer(409, "bad_offset", True),
    Answer(413, "", False),
    Answer(422, "damaged_file", False),
    Answer(429, "", True),
    Answer(500, "internal", True),
    Answer(500, "", True),
    Answer(501, "unsupported", False),
    Answer(502, "", True),
    Answer(503, "busy", True),
    Answer(503, "storage_unavailable", True),
    Answer(503, "database_unavailable", True),
    Answer(503, "", True),
    Answer(504, "", True),
    Answer(507, "no_space", False),
    Answer(507, "over_quota", False),
]
each_answer = pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: f"{answer.status}-{answer.code}")

BUSY = Answer(503, "busy", True)
# Values of Retry-After. A client with one second of patience that heeds the first kind asks again only when that second
# is over. The second kind is as if there were no such header.
RETRY_AFTER_HEEDED = ["30", "9" * 15]
RETRY_AFTER_IGNORED = ["0", "soon", "-1", "²"]
