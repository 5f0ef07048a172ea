"""A notebook's view of the registry."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlencode

from ckpt._checkpoint import Checkpoint
from ckpt._files import StrPath
from ckpt._http import Api
from ckpt._ranks import Ranks
from ckpt._records import CheckpointInfo, RunInfo, checkpoint_info, run_info
from ckpt._spool import Spool
from ckpt._values import check_run_name, default_retry_s

PAGE_ITEMS = 200


class Registry:
    """Reads runs, checkpoints and curves. It opens no attempt, so it is safe beside a job, and a read token is enough.

    The options are those of `Run`, but `retry_s` is by default 10. A `run` is "PROJECT/RUN", and a `locator` is
    "PROJECT/RUN@REF". `pandas.DataFrame` takes each list that it returns.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        spool: StrPath | None = None,
        retry_s: float | None = None,
    ) -> None:
        self._api = Api(url, token, default_retry_s("10s") if retry_s is None else retry_s)
        self._spool = spool

    def __repr__(self) -> str:
        return f"<ckpt.Registry at {self._api.url}>"

    def runs(
        self,
        project: str | None = None,
        *,
        search: str | None = None,
        where: str | Iterable[str] = (),
        sort: str | None = None,
        metrics: str | Iterable[str] = (),
        limit: int | None = None,
    ) -> list[RunInfo]:
        """The runs, newest first, that have `search` in their name or notes and meet every condition of `where`.

        A condition is like "config.lr>0.001" or "m.val_loss<2", and `sort` like "name", "m.val_loss" or "-m.acc".
        Each run has a summary of the curves that those two and `metrics` name; "*" names its first 100.
        """
        query = {"project": project, "q": search, "where": _as_list(where), "sort": sort, "metric": _as_list(metrics)}
        return [run_info(found) for found in self._items("/v1/runs", query, limit)]

    def checkpoints(self, run: str) -> list[CheckpointInfo]:
        """The complete checkpoints of "PROJECT/RUN", in order."""
        return [checkpoint_info(found) for found in self._items(f"{_route(run)}/checkpoints", {})]

    def tags(self, run: str) -> dict[str, int]:
        """The step that each tag is on."""
        return {found["tag"]: found["step"] for found in self._items(f"{_route(run)}/tags", {})}

    def contexts(self, run: str) -> dict[str, dict[str, Any]]:
        """How each attempt was started, by its name and oldest first, for those that said so.

        This package records `git` (with `commit`, `branch` and `dirty`), `command`, `host`, `user`, `world_size` and
        `packages`. It leaves out what it cannot find in about a second.
        """
        attempts = self._get(_route(run), {})["attempts"]
        return {attempt["name"]: attempt["context"] for attempt in attempts if attempt.get("context")}

    def curves(
        self,
        run: str,
        *names: str,
        points: int | None = None,
        first_step: int | None = None,
        last_step: int | None = None,
        attempt: str | None = None,
    ) -> list[dict[str, float]]:
        """A row for each step, such as {"step": 10, "loss": 2.1}, with each named curve that has a point there.

        The default is every curve, whole. `points` thins each to at most that many, and keeps its spikes. A curve that
        is itself named `step` is the column `m.step`.
        """
        query = {"name": names, "points": points, "from": first_step, "to": last_step, "attempt": attempt}
        if not names and points is None:
            query["from"] = first_step or 0  # or else the reply is the list of names
        rows: dict[int, dict[str, float]] = {}
        for name, series in self._get(f"{_route(run)}/metrics", query)["series"].items():
            column = "m.step" if name == "step" else name
            for step, value in series:
                rows.setdefault(step, {"step": step})[column] = float(value)
        return [rows[step] for step in sorted(rows)]

    def checkpoint(self, locator: str) -> Checkpoint:
        """Looks up "PROJECT/RUN@REF", where REF is a step, `best`, a tag or an id. Without one it is `latest`."""
        run, has_ref, ref = locator.partition("@")
        if has_ref and not ref:
            raise ValueError(f"{locator!r} has nothing after its '@'; write it like tinylm/baseline@best")
        found = self._get(f"{_route(run)}/checkpoints/{quote(ref or 'latest', safe='')}", {})
        return Checkpoint(found, self._api, Spool(self._spool, self._api.url, run), Ranks(alone=True))

    def weights(self, locator: str, *, map_location: Any = "cpu", dtype: str | None = None) -> dict[str, Any]:
        """The model's state dict alone, as `Checkpoint.load_weights` gives it. It needs torch."""
        return self.checkpoint(locator).load_weights(map_location=map_location, dtype=dtype)

    def _get(self, route: str, query: dict[str, Any]) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return self._api.call("GET", f"{route}?{urlencode(given, doseq=True, quote_via=quote)}".removesuffix("?"))

    def _items(self, route: str, query: dict[str, Any], limit: int | None = None) -> Iterator[Any]:
        if limit is not None and operator.index(limit) < 0:
            raise ValueError("limit must not be negative")

        def every_item() -> Iterator[Any]:
            cursor = None
            while True:
                page = self._get(route, {**query, "limit": min(limit or PAGE_ITEMS, PAGE_ITEMS), "cursor": cursor})
                yield from page["items"]
                if not (cursor := page["next"]):
                    return

        return itertools.islice(every_item(), limit)


def _route(run: str) -> str:
    return f"/v1/runs/{check_run_name(run)}"


def _as_list(values: str | Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)
