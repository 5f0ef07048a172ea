"""Gives a run the settings that a framework knows of, where the run has none."""

from __future__ import annotations

import argparse
import dataclasses
import enum
import math
import os
from collections.abc import Mapping, Sequence, Set
from typing import Any, Callable

from ckpt._errors import Error, explain, logger
from ckpt._heartbeat import END_RETRY_S, TIMEOUT_S
from ckpt._run import Run
from ckpt._secrets import MASK, is_secret, masked

LONGEST_TEXT = 4096  # since masking takes time with its square
DEEPEST = 16
MOST_ELEMENTS = 100  # of an array or tensor


def adopt_config(run: Run, values: Any, earlier: dict[str, Any] | None = None) -> dict[str, Any]:
    """Sets the config, unless the run has one of its own other than `earlier`, which is then added to.

    Returns the next call's `earlier`. A project's default does not count, since it says nothing of this job.
    """
    try:
        config = {**(earlier or {}), **plain(values or {})}
    except Exception as cause:  # such as a lazy config with a value that is missing
        logger.warning("ckpt: %s", explain(f"the `config` of {run.name} was not set", cause))
        return earlier or {}
    if config and config != earlier:
        _set_if(run, "config", config, lambda now, is_inherited: is_inherited or now in ({}, earlier))
    return config


def adopt_best(run: Run, metric: str, mode: str) -> None:
    """A rule that comes from the project was somebody's choice, and holds too."""
    _set_if(run, "best", {"metric": metric, "mode": mode}, lambda now, _: not now)


def _set_if(run: Run, name: str, value: Any, is_free: Callable[[Any, bool], bool]) -> None:
    """Nobody asked for this, so a failure is only a warning, and the job does not wait out an outage for it."""
    if run._ranks.rank:
        return
    api, route = run._api.impatient(END_RETRY_S, TIMEOUT_S), f"/v1/runs/{run.name}"
    try:
        found = api.call("PATCH", route, {})  # a run that does not exist yet may inherit the setting
        if is_free(found[name], name in found["inherited"]):
            api.call("PATCH", route, {name: value})
    except Error as error:
        logger.warning("ckpt: the `%s` of %s was not set: %s", name, run.name, error)


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as JSON, without secrets. An unknown object gives only its class, since its text may hold anything."""
    if isinstance(value, enum.Enum):
        value = value.value
    elif isinstance(value, argparse.Namespace):
        value = vars(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    elif not isinstance(value, type) and hasattr(value, "tolist") and hasattr(value, "shape"):
        value = value.tolist() if math.prod(value.shape) <= MOST_ELEMENTS else value
    elif isinstance(value, os.PathLike) or type(value).__name__ in ("dtype", "device"):
        value = str(value)

    if isinstance(value, str):
        [text] = masked([value if len(value) <= LONGEST_TEXT else f"<{len(value)} characters>"])
        return text.replace("\0", "").encode(errors="replace").decode()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int):
        return value if value is None or -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, Mapping) and depth < DEEPEST:
        return {str(key): _member(str(key), plain(item, depth + 1)) for key, item in value.items()}
    if isinstance(value, (Sequence, Set)) and not isinstance(value, (bytes, bytearray)) and depth < DEEPEST:
        items = [plain(item, depth + 1) for item in (sorted(value, key=str) if isinstance(value, Set) else value)]
        return [_argument(before, item) for before, item in zip([None, *items], items)]
    return str(getattr(value, "__name__", type(value).__name__))


def _member(name: str, value: Any) -> Any:
    """YAML makes a number of a password of digits. Under the other names of secrets, a number is a token's id."""
    if type(value) in (int, float) and name.lower().endswith(("password", "passwd")):
        return MASK
    return MASK if value and isinstance(value, (str, list, dict)) and is_secret(name) else value


def _argument(before: Any, item: Any) -> Any:
    """A list may be a command, such as `sys.argv`, where the word before names the secret."""
    if isinstance(before, str) and before.startswith("-") and isinstance(item, str):
        _, item = masked([before, item])
    return item
