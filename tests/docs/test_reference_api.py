"""The reference of the API is what /openapi.json says. `make docs` rewrites it."""

import json
import re
import textwrap
from collections import Counter

import pytest
from api_pages import Pages, anchor, short_name, values
from manual import error_codes, hold, table

from harness import ROOT
from harness.contract import operations

TOPICS = [json.loads(path.read_text()) for path in sorted((ROOT / "server/api/descriptions").glob("*.json"))][1:]


@pytest.fixture
def document(server):
    return server.get("/openapi.json").ok()


@pytest.fixture
def routes(document):
    return {repr(operation): operation for operation in operations(document)}


@pytest.fixture
def pages(document):
    return Pages(document, {code: status for code, status, _ in error_codes()})


def test_the_descriptions_fit_the_routes(routes):
    assert sorted(name for topic in TOPICS for name in topic["routes"]) == sorted(routes)
    for topic in TOPICS:
        taken = set()
        for name, words in topic["routes"].items():
            query = {item["name"]: item for item in routes[name].spec["parameters"] if item["in"] == "query"}
            assert all("description" in item for item in query.values()), name
            assert set(words.get("query", ())) <= set(query), name
            taken |= set(query)
        assert set(topic.get("query", ())) <= taken, topic["tag"]


def test_routes_and_objects(routes, pages):
    bodies = Counter(
        re.findall(r"#/components/schemas/\w+", str([route.spec.get("requestBody") for route in routes.values()]))
    )
    shared = {reference for reference, count in bodies.items() if count > 1}
    parts = [" · ".join(f"[{topic['tag']}](#{anchor(topic['tag'])})" for topic in TOPICS) + "\n"]
    for topic in TOPICS:
        listed = [routes[name] for name in topic["routes"]]
        index = [[f"[`{short_name(route)}`](#{anchor(short_name(route))})", route.spec["summary"]] for route in listed]
        parts += [
            f"## {topic['tag']}\n",
            table(["Route", "Does"], index),
            *(pages.route(route, shared) for route in listed),
        ]
    hold("reference/routes.md", "routes", "\n".join(parts))
    hold("reference/objects.md", "objects", pages.objects())


def test_activities(pages):
    hold("reference/saving.md", "activities", values(pages.schemas["RunStatus"]["properties"]["activity"], "Activity"))


def test_rules_and_reasons_of_retention(pages):
    rules = [[f"`{name}`", rule["description"]] for name, rule, _ in pages.walk(pages.schemas["KeepPolicy"])]
    hold("reference/retention.md", "rules", table(["Rule", "Meaning"], rules))
    reasons = re.findall(r'X\(KEEP_\w+, "(\w+)", "(.*)"\)', (ROOT / "server/registry/retention.h").read_text())
    assert "latest" in dict(reasons)
    hold(
        "reference/retention.md",
        "reasons",
        table(["Reason", "It stays because"], [[f"`{name}`", text] for name, text in reasons]),
    )


def test_words_that_say_that_lower_is_better():
    source = (ROOT / "server/registry/directions.c").read_text()
    words = re.findall(r'"(\w+)"', source.partition("LOWER_IS_BETTER[] = {")[2].partition("}")[0])
    hold("reference/metrics.md", "words", textwrap.fill(", ".join(words), 125) + ".\n")


@pytest.mark.parametrize("part", ["actions", "alerts"])
def test_actions_of_events(pages, part):
    actions = [action for action in pages.schemas["Event"]["x-actions"] if action["alert"] == (part == "alerts")]
    rows = [[f"`{action['name']}`", action["when"], action.get("data", "")] for action in actions]
    hold("reference/events.md", part, table(["Action", "When", "`data`"], rows))
