"""The reference of the server's flags, commands and statistics is what the program says. `make docs` rewrites it."""

import re

from manual import hold, table

HELP_ENTRY = re.compile(r"^  (\S.*?)(?:\n? {2,})(\S.*(?:\n {4,}.*)*)", re.MULTILINE)
HELP_SECTION = re.compile(r"^([A-Z][\w ]*):\n((?:  .*\n)+)", re.MULTILINE)


def help_sections(server, *command):
    """{heading: [(term, description)]}"""
    return {
        heading: [(term, " ".join(text.split())) for term, text in HELP_ENTRY.findall(body)]
        for heading, body in HELP_SECTION.findall(server.command(*command, "--help").stdout)
    }


def flag_row(term, description):
    text, default, more = re.fullmatch(r"(.*?)(?: \[(\S+)\])?( Also from the file .*)?", description).groups("")
    return [
        f"`{term}`",
        default and f"`{default}`",
        re.sub(r"(?<![`\w])(--[\w-]+|[A-Z]+_[A-Z0-9_]+)", r"`\1`", text + more),
    ]


def test_flags(server):
    sections = help_sections(server, "serve")
    assert ("--listen HOST:PORT", "The address to serve on. Port 0 picks a free one. [127.0.0.1:8470]") in sections[
        "HTTP"
    ]
    tables = [
        f"### {heading}\n\n" + table(["Flag", "Default", "Meaning"], [flag_row(*entry) for entry in entries])
        for heading, entries in sections.items()
    ]
    hold("configuration.md", "flags", "\n".join(tables))


def test_commands(server):
    rows = []
    for usage, description in help_sections(server)["Commands"]:
        options = help_sections(server, *filter(str.islower, usage.split())).get("Options", [])
        rows.append([f"`ckptd {usage}`", description, ", ".join(f"`{term.split()[0]}`" for term, _ in options)])
    hold("configuration.md", "commands", table(["Command", "Does", "Its own options"], rows))


def test_statistics(make_server):
    described = re.findall(r"^# HELP (\S+) (.*)", make_server().get("/metrics").text, re.MULTILINE)
    hold(
        "monitoring.md",
        "statistics",
        table(["Name", "Meaning"], [[f"`{name}`", text] for name, text in sorted(described)]),
    )
