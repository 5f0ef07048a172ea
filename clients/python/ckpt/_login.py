"""Reads the tokens that `ckpt login` has stored."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from ckpt._errors import logger

DEFAULT_PORTS = {"http": 80, "https": 443}


def stored_token(url: str) -> str | None:
    """The token for this very scheme, host, port and path. The file's own choice of a server is never read."""
    home = os.environ.get("HOME")
    folder = os.environ.get("XDG_CONFIG_HOME") or (home and f"{home}/.config")
    if not folder:
        return None
    key, path = _as_stored(url), Path(folder, "ckpt", "config.json")
    try:
        token: str | None = json.loads(path.read_bytes())["tokens"].get(key)
        if token is None or re.fullmatch("[!-~]*", token):
            return token
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # a job may inherit another user's HOME
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        pass
    logger.warning("ckpt: %s is not a file that `ckpt login` wrote, so remove it and log in again", path)
    return None


def _as_stored(url: str) -> str:
    """As the command writes it: the host in lower case, and without a default port."""
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(f":{DEFAULT_PORTS[parts.scheme]}")
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
