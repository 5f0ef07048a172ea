#!/usr/bin/python3
"""Checks each #include of the product's C files against the table of layers in docs/contributing.md.

usage: check_layers.py [ROOT]
"""

from __future__ import annotations

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = "docs/contributing.md"
SOURCE_FOLDERS = ("common", "storage", "server", "clients")
# The headers of these libraries, by how their names start, are for the folders whose row names the library.
LIBRARIES = {"libpq": "libpq", "microhttpd": "libmicrohttpd"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def read_layers(page: str) -> dict[str, set[str]]:
    """For each folder, the other folders and the libraries that it may use."""
    section = page.partition("\n## Layers\n")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    uses = {folder: re.findall(r"`(.+?)`", row[-1]) for row in rows for folder in re.findall(r"`(.+?/)`", row[0])}
    by_name = {Path(folder).name: folder for folder in uses} | {name: name for name in LIBRARIES.values()}
    if unknown := {name for names in uses.values() for name in names} - set(by_name):
        sys.exit(f"{PAGE}: the table of layers has no row for {', '.join(sorted(unknown))}")
    return {folder: {by_name[name] for name in names} for folder, names in uses.items()}


def layer_of(path: str, layers: dict[str, set[str]]) -> str | None:
    return None if ".." in path else next((folder for folder in layers if path.startswith(folder)), None)


def complaints(path: str, text: str, layers: dict[str, set[str]]) -> Iterator[str]:
    own = layer_of(path, layers)
    if not own:
        yield f"{path}: its folder has no row in the table of layers"
        return
    for number, line in enumerate(text.splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        quoted, header = match[1] == '"', match[2]
        library = next((name for start, name in LIBRARIES.items() if Path(header).name.startswith(start)), None)
        used = library or layer_of(header, layers)
        if quoted and not used:
            yield f"{path}:{number}: name {header} by its path from the top of the repository"
        elif used and used not in {own, "common/", *layers[own]}:
            yield f"{path}:{number}: {own} may not use {used}"


def main() -> None:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    layers = read_layers((root / PAGE).read_text())
    try:
        graphlib.TopologicalSorter(layers).prepare()
    except graphlib.CycleError as error:
        sys.exit(f"{PAGE}: the table of layers has a cycle: {' '.join(error.args[1])}")
    files = sorted(file for folder in SOURCE_FOLDERS for file in (root / folder).rglob("*.[ch]"))
    found = [line for file in files for line in complaints(str(file.relative_to(root)), file.read_text(), layers)]
    if found:
        sys.exit("\n".join([*found, f"The table is under Layers in {PAGE}."]))


if __name__ == "__main__":
    main()
