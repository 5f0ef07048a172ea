"""The reference of the frameworks is what /v1/layouts says. `make docs` rewrites it."""

from manual import hold, table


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
        "reference/formats.md",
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
    hold("reference/formats.md", "files", table(["Framework", "Roles", "Ranks", "A finished save"], files))
