"""The manual's reference tables are what the program itself says. `make docs` rewrites them."""

import os
import re

from harness import ROOT
from harness.contract import operations
from harness.shared_cases import ANSWERS

RUN = "/v1/runs/{project}/{run}"
HELP_ENTRY = re.compile(r"^  (\S.*?)(?:\n? {2,})(\S.*(?:\n {4,}.*)*)", re.MULTILINE)
HELP_SECTION = re.compile(r"^([A-Z][\w ]*):\n((?:  .*\n)+)", re.MULTILINE)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def hold(page, name, expected):
    path = ROOT / "docs" / page
    before, opening, rest = path.read_text().partition(f"<!-- {name}: written by make docs -->\n")
    actual, closing, after = rest.partition(f"<!-- end of {name} -->")
    assert closing, f"docs/{page} has no place for the {name}"
    expected = f"\n{expected}\n"
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(before + opening + expected + closing + after)
    else:
        assert actual == expected, f"the {name} in docs/{page} are out of date: run `make docs`"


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


def test_routes(server):
    rows = []
    for operation in sorted(operations(server.get("/openapi.json").ok()), key=lambda item: item.path):
        path = operation.path.replace(RUN + "/checkpoints/{ref}", "C").replace(RUN, "R")
        query = " ".join(f"`{item['name']}`" for item in operation.spec["parameters"] if item["in"] == "query")
        rows.append([f"`{operation.method} {path}`", operation.spec["x-scope"], operation.spec["summary"], query])
    hold("api.md", "routes", table(["Route", "Role", "Does", "Query"], rows))


def spelt(patterns, joint=", "):
    return joint.join(f"`{pattern}`" for pattern in patterns)


def finish_rule(rule):
    has = spelt(rule["with"], " or ")
    has += f" with the key `{rule['with_key']}`" if rule["with_key"] else ""
    has += f", and {spelt(rule['and_with'], ' or ')}," if rule["and_with"] else ""
    needs = f"`{rule['needs_key']}` in it" if rule["needs_key"] else ""
    needs = f"`{rule['needs'][0]}` or {needs}" if needs else spelt(rule["needs"], " or ")
    return f"With {has} it needs {needs}, or is {rule['if_absent']}."


def rank_rule(rule):
    counted = f", counted by {spelt(rule['count_keys'], ' or ')}" if rule["count_keys"] else ""
    return f"{spelt(rule['files'])}{counted}. A missing rank is {rule['if_absent']}."


def test_frameworks(server):
    layouts = server.get("/v1/layouts").ok()["items"]
    saves = [
        [
            row["name"],
            "yes" if row["run_in_tests"] else "no",
            spelt(row["saves"]),
            row["step_in"] or "",
            row["score_in"] or "",
        ]
        for row in layouts[:-1]
    ]
    hold(
        "frameworks.md",
        "frameworks",
        table(["Framework", "Run in the tests", "Saves", "Step also from", "Score from"], saves),
    )
    files = [
        [
            row["name"],
            "<br>".join(f"{role}: {spelt(patterns)}" for role, patterns in row["roles"].items()),
            "<br>".join(map(rank_rule, row["ranks"])),
            "<br>".join(
                [*map(finish_rule, row["finish"]), *(f"With `{name}` it is refused." for name in row["unfinished"])]
            ),
        ]
        for row in layouts
    ]
    hold("frameworks.md", "files", table(["Framework", "Roles", "Ranks", "A finished save"], files))


def error_codes():
    return set(re.findall(r'X\(RC_\w+, "(\w+)", (\d+)\)', (ROOT / "common" / "err.h").read_text()))


def test_the_clients_table_of_answers_has_the_servers_codes():
    assert {(answer.code, str(answer.status)) for answer in ANSWERS if answer.code} <= error_codes()


def test_every_error_code_is_explained():
    explained = re.findall(r"^\| (\d{3}) \| `([a-z_]+)` \|", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE)
    assert {(code, status) for status, code in explained} == error_codes()
