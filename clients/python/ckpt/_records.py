"""What the registry's lists hold, as data classes. pandas.DataFrame takes a list of either."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any


@dataclasses.dataclass(frozen=True)
class RunInfo:
    """A run in a list. Its size is in bytes, and its times are in UTC.

    `metrics` has the `last`, `min` and `max` of each curve that the request named. `min` and `max` are NaN for a curve
    with no finite value.
    """

    name: str  # PROJECT/RUN
    activity: str | None
    status: str | None
    latest_step: int | None  # of the checkpoint `latest`
    checkpoints: int
    size: int
    config: dict[str, Any]
    metrics: dict[str, dict[str, float]]
    notes: str
    created_at: datetime
    updated_at: datetime


@dataclasses.dataclass(frozen=True)
class CheckpointInfo:
    """A checkpoint in a list. `Registry.checkpoint(info.locator)` gives its files."""

    step: int
    id: str
    locator: str  # PROJECT/RUN@ID
    attempt: str
    kind: str
    health: str
    abandoned: bool
    slim: bool
    size: int
    tags: list[str]
    metrics: dict[str, float]
    meta: dict[str, Any]
    doubts: list[dict[str, str]]
    created_at: datetime


def run_info(found: Mapping[str, Any]) -> RunInfo:
    return RunInfo(
        name=f"{found['project']}/{found['run']}",
        activity=found.get("activity"),
        status=found["status"],
        latest_step=found["latest"] and found["latest"]["step"],
        checkpoints=found["checkpoints"],
        size=found["size"],
        config=found["config"],
        metrics={
            name: {key: math.nan if summary[key] is None else float(summary[key]) for key in ("last", "min", "max")}
            for name, summary in found.get("metrics", {}).items()
        },
        notes=found["notes"],
        created_at=_time(found["created_at"]),
        updated_at=_time(found["updated_at"]),
    )


def checkpoint_info(found: Mapping[str, Any]) -> CheckpointInfo:
    return CheckpointInfo(
        step=found["step"],
        id=found["id"],
        locator=f"{found['project']}/{found['run']}@{found['id']}",
        attempt=found["attempt"],
        kind=found["kind"],
        health=found["health"],
        abandoned=found["abandoned"],
        slim=found.get("slim", False),
        size=found["size"],
        tags=found["tags"],
        metrics={name: float(value) for name, value in found["metrics"].items()},
        meta=found["meta"],
        doubts=found.get("doubts", []),
        created_at=_time(found["created_at"]),
    )


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
