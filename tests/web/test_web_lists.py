"""No list is cut in silence, ranking is right, and rows stay where they are."""

import pytest
from registry.registry_tools import make_tar
from selenium.webdriver.common.keys import Keys
from web_tools import RUN_NAMES, log, page_of, previewed, query_of

from harness import in_parallel, random_bytes

pytestmark = pytest.mark.once

DAMAGE = "[aria-label='Damaged files']"


def test_a_draft_names_every_missing_rank(page, visit, run):
    run.save(1, attempt="a", draft=1)
    for rank in sorted(set(range(64)) - {*range(16, 24), *range(48, 56), 63}):
        run.post("checkpoints/1/commit", json={"attempt": "a", "rank": rank, "world_size": 64, "files": []}).ok()
    visit(page_of(run))
    page.sees("Waiting for 17 of 64 ranks: 16–23, 48–55, 63", "tbody")
    page.click("1")
    page.sees("Waiting for 17 of 64 ranks: 16–23, 48–55, 63. A draft is never served")


def test_the_retention_preview_and_the_trash_have_every_checkpoint(page, visit, run):
    for step in range(1, 54):
        run.save(step, attempt="job-7")
    visit(page_of(run))
    page.click("Edit retention")
    page.type("Last", "2")
    page.sees("51 of 53 checkpoints would go")
    page.lists(previewed("Would stay"), ["52", "53"])
    assert set(page.texts("dialog td:nth-child(2)")) == {"job-7"}
    going = page.texts(previewed("Would go"))
    while page.controls("Next")[0].is_enabled():
        page.click("Next")
        going += page.texts(previewed("Would go"))
    assert going == [str(step) for step in range(1, 52)]
    page.click("Move them to the trash now, not at the next save")
    page.confirm("Save policy")

    page.click("Trash")
    page.click("Next page")
    page.lists("tbody a.name", ["1"])
    page.click("Restore")
    page.lists("tbody a.name", [str(step) for step in range(51, 1, -1)])


def test_damage_lists_every_file_of_every_checkpoint(page, visit, registry, run):
    shared, own = random_bytes(100), {f"{number:03}.bin": random_bytes(50) for number in range(101)}
    for step in range(1, 13):
        run.save(step, shared)
    run.put("checkpoints/13/tar", make_tar(own)).ok()
    for key in registry.blob_keys():
        if registry.store.read(key) in (shared, *own.values()):
            registry.store.remove(key)
    registry.admin.post("/v1/admin/scrub", wait=1).ok()
    visit("admin")
    page.lists(f"{DAMAGE} .badge", ["113"])
    rows = []
    while True:
        shown = page.texts(f"{DAMAGE} tbody tr")
        rows += shown
        if not page.controls("Next page"):
            break
        page.click("Next page")
        page.until(lambda: page.texts(f"{DAMAGE} tbody tr") != shown, "the next page")  # noqa: B023
    assert len(set(rows)) == 113


def test_one_rule_for_direction_is_shown_everywhere_and_can_be_flipped(page, visit, admin, project):
    for name, mmlu in {"poor": 0.25, "good": 0.75}.items():
        run = admin.run(project, name)
        run.save(1, metrics={"mmlu": mmlu, "val_loss": 1 + mmlu, "score": mmlu})
        log(run, "mmlu", [(2, 0.125)])
    admin.patch(f"/v1/projects/{project}", json={"best": {"metric": "score", "mode": "min"}}).ok()

    for tab, label, names in (("runs", "Rank by metric", RUN_NAMES), ("leaderboard", "Metric", "td.wrap a.name")):
        visit(f"projects/{project}?tab={tab}")
        for metric, mode, first in (("mmlu", "max", "good"), ("score", "min", "poor")):
            page.type(label, metric + Keys.ENTER)
            page.sees(metric, "th")
            assert (page.texts(names)[0], page.value("Order")) == (first, mode)
        page.choose("Order", "Highest first")
        page.lists(names, ["good", "poor"])
        suggested = "return [...document.querySelectorAll('datalist option')].map((option) => option.value)"
        page.until(lambda: sorted(page.script(suggested)) == ["mmlu", "score", "val_loss"], "suggestions")  # noqa: B023

    visit(f"projects/{project}?tab=leaderboard&metric=mmlu")
    page.lists("tbody b", ["0.7500", "0.2500"])

    visit(f"compare?run={project}/poor&run={project}/good")
    page.sees("mmlu highest ⇅0.2500 last 0.12500.7500 last 0.1250", "tr")
    page.click("Flip the direction of mmlu")
    page.sees("mmlu lowest ⇅0.1250 last 0.12500.1250 last 0.1250", "tr")


def test_ticks_survive_paging_and_back(page, visit, admin, project):
    in_parallel(lambda number: admin.run(project, f"run-{number:02}").patch(json={}).ok(), range(27))
    visit(f"projects/{project}?sort=name")
    page.click(f"Select {project}/run-00")
    page.click("Next page")
    page.lists(RUN_NAMES, ["run-25", "run-26"])
    page.click(f"Select {project}/run-26")
    page.click("Compare 2 runs")
    page.lists(".chip a", ["run-00", "run-26"])
    for name in ("run-26", "run-00"):
        page.driver.back()
        page.sees(name, RUN_NAMES)
        assert page.controls(f"Select {project}/{name}")[0].is_selected() and page.controls("Compare 2 runs")
    page.click("Clear ticks")
    assert not page.texts("input:checked")


def test_live_rows_do_not_move_under_the_pointer(page, visit, admin, project):
    runs = {name: admin.run(project, name) for name in "ab"}
    for run in runs.values():
        run.save(1)
    visit(f"projects/{project}")
    page.lists(RUN_NAMES, ["b", "a"])
    page.point_at(RUN_NAMES)
    runs["b"].save(777)
    page.sees("777", "tbody")
    runs["a"].save(2)
    page.sees("Paused", "#freshness")
    assert page.texts(RUN_NAMES) == ["b", "a"]
    page.point_at("h1")
    page.lists(RUN_NAMES, ["a", "b"])
    page.lists("#freshness", [""])


def test_long_names_leave_the_columns_on_the_screen(page, visit, admin):
    run = admin.run("p" * 96, "r" * 96)
    run.patch(json={"status": "s" * 64, "notes": "n" * 500, "best": {"metric": "m" * 200}}).ok()
    run.save(1, attempt="a" * 90, tag="t" * 96, metrics={"m" * 200: 1})
    overflows = "return [...document.querySelectorAll('html, .scroll')].some((e) => e.scrollWidth > e.clientWidth)"
    project = f"projects/{run.project}"
    for path in ("", f"{project}?tab=leaderboard&metric={'m' * 200}", f"{project}?tab=activity", page_of(run)):
        visit(path, projects=[run.project])
        page.find("tbody tr")
        assert not page.script(overflows), path


def test_runs_are_filtered_by_their_config(page, visit, admin, project):
    for name, lr in {"low": 1e-4, "high": 1e-2}.items():
        admin.run(project, name).patch(json={"config": {"optim": {"lr": lr}}}).ok()
    visit(f"projects/{project}")
    page.expect_refusals(400)
    page.type("Filter by config", "optim.lr" + Keys.ENTER)
    page.sees("Write a key of the config", ".problem")
    page.type("Filter by config", "optim.lr>0.001" + Keys.ENTER)
    page.lists(RUN_NAMES, ["high"])
    assert (page.texts("td code"), query_of(page.url)) == (["0.01"], {"where": "config.optim.lr>0.001"})
    page.open(page.url)
    page.click("Remove the filter config.optim.lr>0.001")
    page.lists(RUN_NAMES, ["high", "low"])
