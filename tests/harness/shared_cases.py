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
