"""Finds a checkpoint's weights. Which they are is the registry's rule, so it is asked."""

from __future__ import annotations

import collections
import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from ckpt._errors import Error
from ckpt._http import Api, is_passing

NAME = "weights.safetensors"
MOST_FAMILIES = 8


@dataclasses.dataclass
class Export:
    """The file that the registry makes on request. It has no recorded SHA-256, and one ETag means the same bytes."""

    route: str
    etag: str
    size: int


def describe(api: Api, route: str) -> Export:
    def ask() -> Export:
        # Not HEAD, whose refusals have no body to say why.
        with api.exchange("GET", route, {"Range": "bytes=0-0"}) as response:
            size = re.fullmatch(r"bytes 0-0/([0-9]+)", response.getheader("Content-Range", ""))
            etag = response.getheader("ETag")
            if not size or not etag:
                raise Error("bad_reply", f"{api.url} ignored a Range", "let the proxy before it pass Range and ETag on")
            return Export(route, etag, int(size[1]))

    return api.retry(ask)


def _shards_glob(path: str) -> str:
    """Matches the paths that differ from this one only in their digits."""
    return "".join(
        "[0-9]" if "0" <= letter <= "9" else f"\\{letter}" if letter in "*?[\\" else letter for letter in path
    )


def stored_as(api: Api, export: Export, files: Mapping[str, Any]) -> Sequence[str]:
    """The safetensors files that the export is made of, since those have digests. Empty if it is made of others."""
    families = collections.defaultdict(list)
    for path, file in files.items():
        if export.etag == f'"{file["sha256"]}"':
            return [path]
        if path.endswith(".safetensors"):
            families[_shards_glob(path)].append(path)
    for glob, paths in list(families.items())[:MOST_FAMILIES]:
        try:
            if describe(api, f"{export.route}?{urlencode({'file': glob}, quote_via=quote)}").etag == export.etag:
                return paths
        except Error as error:
            if is_passing(error):  # any other says that these files give no weights by themselves
                raise
    return []
