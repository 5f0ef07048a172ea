"""Checks the caller's steps, metrics and marks at once, rather than when the registry sees them."""

from __future__ import annotations

import json
import operator
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

NAME = r"\w[\w.-]{0,95}"
KINDS = ("regular", "extra", "crash")
UNIT_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def check_run_name(name: str) -> str:
    if not re.fullmatch(f"{NAME}/{NAME}", name, re.ASCII):
        raise ValueError(f"{name!r} is not PROJECT/RUN, each of letters, digits, '_', '-' and '.': tinylm/baseline")
    return name


def default_retry_s(otherwise: str = "5m") -> float:
    """CKPT_RETRY_FOR, which the ckpt command reads too."""
    text = os.environ.get("CKPT_RETRY_FOR") or otherwise
    parts = re.findall(r"(\d+(?:\.\d+)?)(ms|[smhdw]|$)", text)
    if "".join(count + unit for count, unit in parts) != text:
        raise ValueError(f"CKPT_RETRY_FOR takes a duration such as 30s or 10m, not {text!r}")
    return sum(float(count) * UNIT_S[unit or "s"] for count, unit in parts)


def check_step(step: int) -> int:
    step = operator.index(step)
    if not 0 <= step < 2**63:
        raise ValueError(f"a step is from 0 to 2^63-1, and {step} is not")
    return step


def numbers(metrics: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    """Plain floats. Nested names join with `/`, and None is left out."""
    flat = {}
    for key, value in metrics.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            flat.update(numbers(value, f"{name}/"))
        elif value is not None:
            if not name or not name.isprintable() or len(name.encode()) > 256:
                raise ValueError(f"{name!r} cannot name a metric: use 1 to 256 bytes of printable text")
            try:
                flat[name] = float(value.item() if hasattr(value, "item") else value)
            except (TypeError, ValueError, RuntimeError):
                raise TypeError(f"metric {name!r} must be one number, not a {type(value).__name__}") from None
    return flat


def marks(
    metrics: Mapping[str, Any] | None, meta: Mapping[str, Any] | None, tags: Iterable[str], kind: str = "regular"
) -> dict[str, Any]:
    """A copy, so that the caller may go on changing its own."""
    if kind not in KINDS:
        raise ValueError(f"kind is one of {', '.join(KINDS)}, not {kind!r}")
    return {
        "metrics": numbers(metrics or {}),
        "meta": json.loads(json.dumps(dict(meta or {}))),
        "tags": [tags] if isinstance(tags, str) else list(tags),
        "kind": kind,
    }
