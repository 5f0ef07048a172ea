"""Chooses files by `include` and `exclude`, as the registry does.

The standard fnmatch is not used: it has no `[^a]`, no backslash and no classes, and knows nothing of folders.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterable
from typing import Union

Patterns = Union[str, Iterable[str], None]

_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, [*range(32), 127])),
    "digit": string.digits,
    "graph": _GRAPHIC,
    "lower": string.ascii_lowercase,
    "print": _GRAPHIC + " ",
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_MEMBER = re.compile(r"\[:([a-z]+):\]|\\?(.)(?:-(?!\])\\?(.))?", re.DOTALL)


def matching(paths: Iterable[str], include: Patterns, exclude: Patterns = None) -> list[str]:
    """An empty pattern is as if it had not been given. An empty list to include is a choice of no files."""
    wanted = [""] if include is None else _listed(include)
    if not wanted:
        return []
    included = [_compile(pattern) for pattern in wanted if pattern]
    excluded = [_compile(pattern) for pattern in _listed(exclude or []) if pattern]

    def selects(patterns: list[re.Pattern[str]], path: str) -> bool:
        return any(pattern.match(path) for pattern in patterns)

    return [path for path in paths if (not included or selects(included, path)) and not selects(excluded, path)]


def _listed(patterns: str | Iterable[str]) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def _compile(pattern: str) -> re.Pattern[str]:
    parts = [""]  # between stars
    at = 0
    while at < len(pattern):
        if pattern[at] == "*":
            parts.append("")
            at += 1
        else:
            expression, at = _take_one(pattern, at)
            parts[-1] += expression
    parts[-1] += "" if pattern.endswith("/") else r"(?:/|\Z)"
    # Each part is taken where it first matches, and the lookahead bars a second try, which would never help.
    later = "".join(f"(?=(?P<p{n}>.*?{part}))(?P=p{n})" for n, part in enumerate(parts[1:]))
    return re.compile(parts[0] + later, re.DOTALL)


def _take_one(pattern: str, at: int) -> tuple[str, int]:
    """The expression for one character, and where the pattern goes on."""
    if pattern[at] == "?":
        return ".", at + 1
    if pattern[at] == "[" and (found := _take_set(pattern, at + 1)):
        return found
    if pattern[at] == "\\" and at + 1 < len(pattern):
        at += 1
    return re.escape(pattern[at]), at + 1


def _take_set(pattern: str, at: int) -> tuple[str, int] | None:
    """None for a set that is never closed."""
    negated = pattern.startswith(("!", "^"), at)
    at += negated
    members = ""
    while member := _MEMBER.match(pattern, at):
        name, first, last = member.groups()
        if name:
            members += re.escape(_CLASSES.get(name, ""))
        elif first <= (last or first):
            members += f"{re.escape(first)}-{re.escape(last or first)}"
        at = member.end()
        if pattern.startswith("]", at):
            inside = f"[{members}]" if members else "(?!)"
            return f"(?!{inside})." if negated else inside, at + 1
    return None
