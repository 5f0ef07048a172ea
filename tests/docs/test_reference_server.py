"""The reference of the server's flags, commands and statistics is what the program says. `make docs` rewrites it."""

import re

from manual import hold, table

HELP_ENTRY = re.compile(r"^  (\S.*?)(?:\n? {2,})(\S.*(?:\n {4,}.*)*)", re.MULTILINE)
HELP_SECTION = re.compile(r"^([A-Z].*):\n((?:  .*\n)+)", re.MULTILINE)


def help_text(server, *command):
    return server.command(*command, "--help").stdout


def sections_of(text):
    """{heading: [(term, description)]}"""
    return {
        heading: [(term, " ".join(words.split())) for term, words in HELP_ENTRY.findall(body)]
        for heading, body in HELP_SECTION.findall(text)
    }


def as_markdown(text):
    """Sets flags, variables and paths as code, unless they are already."""
    names = r"--[\w-]+|[A-Z]+_[A-Z0-9_]+|DATA(?:/\w+)?|(?:s3|postgresql)://[\w@/]+|/[a-z][\w/]+"
    return re.sub(rf"`[^`]*`|(?<![\w/])({names})", lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def flag_row(term, description):
    text, default, more = re.fullmatch(r"(.*?)(?: \[(\S+)\])?( Also from the file .*)?", description).groups("")
    return [f"`{term}`", default and f"`{default}`", as_markdown(text + more)]


def flag_table(heading, entries):
    return table([heading, "Default", "Meaning"], [flag_row(*entry) for entry in entries])


def test_flags(server):
    text = help_text(server, "serve")
    sections = sections_of(text)
    terms = [term.split()[0] for entries in sections.values() for term, _ in entries]
    assert terms == re.findall(r"^  (--\S+)", text, re.MULTILINE)
    assert dict(sections["HTTP"])["--listen HOST:PORT"].endswith(" [127.0.0.1:8470]")
    tables = [f"### {heading}\n\n{flag_table('Flag', entries)}" for heading, entries in sections.items()]
    hold("reference/configuration.md", "flags", "\n".join(tables))


def test_commands(server):
    parts = []
    for usage, summary in sections_of(help_text(server))["Commands"]:
        name = list(filter(str.islower, usage.split()))
        text = help_text(server, *name)
        assert max(map(len, text.splitlines())) <= 110
        _, first, *details = text[: HELP_SECTION.search(text).start()].strip().split("\n\n")
        assert first == summary
        parts += [f"### ckptd {' '.join(name)}\n", f"```sh\nckptd {usage} [FLAGS]\n```\n"]
        parts += [as_markdown(" ".join(paragraph.split())) + "\n" for paragraph in (summary, *details)]
        if options := sections_of(text).get("Options"):
            parts.append(flag_table("Option", options))
    hold("reference/configuration.md", "commands", "\n".join(parts))


def test_statistics(make_server):
    described = re.findall(r"^# HELP (\S+) (.*)", make_server().get("/metrics").text, re.MULTILINE)
    hold(
        "reference/monitoring.md",
        "statistics",
        table(["Name", "Meaning"], [[f"`{name}`", text] for name, text in sorted(described)]),
    )
