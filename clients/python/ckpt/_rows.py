"""Logged rows as the registry takes them: in batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from ckpt._errors import Error, explain

Row = dict[str, Any]

BATCH_VALUES = 20_000


def metrics_route(run_name: str, attempt: str | None) -> str:
    return f"/v1/runs/{run_name}/metrics" + (f"?attempt={quote(attempt, safe='')}" if attempt else "")


def batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, values = [], 0
    for row in rows:
        batch.append(row)
        values += len(row)
        if values >= BATCH_VALUES:
            yield batch
            batch, values = [], 0
    if batch:
        yield batch


def not_stored(batch: list[Row], cause: Exception) -> Error:
    return explain(f"the metrics of steps {batch[0]['step']} to {batch[-1]['step']} were not stored", cause)
