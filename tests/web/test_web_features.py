"""Trouble, restarts, releases, lineage, differences, storage and webhooks, without curl."""

import math

import pytest
from layouts.layout_tools import js, layers, send, st, tensor
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from slimming import slim_tools
from web_tools import log, page_of, tag

from harness import SAMPLES, random_bytes, unique_name
from harness.receiver import Answer, Receiver

pytestmark = pytest.mark.once

TROUBLES = "[aria-label='Needs attention'] tbody tr"
MIB = 1 << 20
# Each row's first cell and its figure under "Stored".
STORED = "return [...document.querySelectorAll('tbody tr')].map((row) => [0, 2].map((n) => row.cells[n].textContent))"


def weights(value=1.0):
    return {"model.safetensors": st(layers(value))}


def test_the_home_page_first_says_what_needs_somebody(make_server, page):  # the page closes first
    server = make_server("--lost-after", "1s")
    runs = {name: server.run("lab", name) for name in ("fine", "lost", "diverged", "doubted", "refused")}
    for run in runs.values():
        run.put("attempts/1").ok()
        send(run, 1, weights()).ok()
    page.open(f"{server.url}/ui/")
    page.sees("No run needs attention")

    runs["lost"].patch(json={"status": "running"}).ok()
    runs["lost"].post("attempts/1/heartbeat").ok()
    send(runs["diverged"], 2, weights(math.nan)).ok()
    send(runs["doubted"], 2, {"config.json": js(a=1)}).ok()
    send(runs["refused"], 2, {"model.safetensors": b"<html>Not Found</html>"}).fails(422)
    page.until(lambda: len(page.texts(TROUBLES)) == 4, "four runs")
    for name in ("lost", "diverged", "doubted", "refused"):
        page.sees(f"lab/{name}{name} ", TROUBLES)
    assert page.texts("main h2")[0] == "Needs attention"
    page.sees("lab / lostlost1", "[aria-label=Runs] tr")

    send(runs["refused"], 2, weights(2.0)).ok()
    page.click("Dismiss lab/lost")
    page.until(lambda: len(page.texts(TROUBLES)) == 2, "two runs")
    page.click("lab/diverged")
    page.sees("diverged", ".notice.bad")


def test_a_run_says_what_a_restart_would_load(page, visit, run):
    run.patch(json={}).ok()
    visit(page_of(run))
    page.sees("A restart would start afresh")
    send(run, 1, weights(math.nan)).ok()
    page.sees("A restart would be refused", ".notice.bad")
    send(run, 2, weights()).ok()
    page.sees("A restart would load step 2, saved just now.", ".notice.info")
    send(run, 3, weights(math.nan)).ok()
    page.sees("A restart would load step 2, saved just now, passing over 1 newer checkpoint", ".notice.warn")
    send(run, 4, {"config.json": js(a=1)}).ok()
    page.sees("A restart would load step 4, saved just now. That one is in doubt: it has no tensors")
    page.sees("The last sound one is step 2.")
    page.sees("in doubt", "tbody .badges")

    page.click("step 4")
    page.sees("no weights It has no tensors", ".notice")
    page.expect_refusals(409)
    page.click("Release")
    page.find("dialog")
    page.click("Release")
    page.confirm("Release anyway")
    page.sees("releases", ".trail")


def test_attempts_show_their_context_and_a_run_can_be_renamed(page, visit, run):
    run.put("attempts/1", json={"context": {"host": "node7", "user": "svc", "git": {"commit": "abc123"}}}).ok()
    for step in (1, 2):
        run.save(step, attempt="1")
    run.put("attempts/2", json={"from": 1}).ok()
    run.post("attempts/2/heartbeat").ok()
    visit(page_of(run, "?tab=attempts"))
    page.sees("running", ".page-head .status")
    page.sees("2step 1 rewindhas not saved", "tr")
    page.sees("svc@node7", "tr")
    page.click("Show how 1 was started")
    page.sees('git.commit"abc123"', "dialog")
    page.confirm("Close")

    page.click("Rename")
    page.type("New name", "better")
    page.confirm("Rename")
    page.lists("h1", ["better"])
    visit(page_of(run))
    assert page.url.endswith("/better")


def test_slimming_one_and_making_it_whole_again(page, visit, run):
    whole = slim_tools.save(run, 1, slim_tools.apart)
    slim_tools.save(run, 2, slim_tools.apart)
    visit(page_of(run, "/checkpoints/1"))
    page.click("Slim")
    page.sees("optimizer.pt", "dialog li")
    page.confirm("Slim")
    page.sees("It is slim: it has its weights, but no optimizer to resume with. It lost optimizer.pt")
    page.click("run")
    page.sees("1 slim", ".stats")
    page.click("1")
    page.click("Make whole")
    page.until(lambda: page.url.endswith(whole["id"]), "the old id")


def test_from_a_fine_tune_to_a_release_and_back(page, visit, admin, project):
    base, tuned, zoo = admin.run(project, "base"), admin.run(project, "tuned"), admin.run(unique_name("zoo"), "chat")
    base.patch(json={"parent": "hub:acme/absent@main"}).ok()
    send(base, 100, weights()).ok()
    tuned.put("attempts/1", json={"init": f"{project}/base@100"}).ok()
    for step in (10, 20):
        send(tuned, step, weights(step)).ok()
        visit(page_of(tuned, f"/checkpoints/{step}"))
        page.click("Release")
        page.type("Note", f"From {step}")
        page.type("Tags", "prod")
        page.type("To", f"{zoo.project}/chat")
        if step == 20:
            page.sees("It follows version 1", "dialog")
        page.confirm("Release")

    page.lists("h1", ["Version 2"])
    page.lists(".lineage li > a", [f"{project}/tuned at step 20", f"{project}/base at step 100"])
    page.sees("Trained from the Hub's acme/absent@main", ".lineage")
    page.click("chat")
    page.sees(f"{project}/tuned at step 10From 10", "[aria-label=Versions] td")
    page.click("Tags")
    page.sees("taggedversion 1version 2", "[aria-label='History of prod'] tr")
    page.click("Move back")
    page.sees("It names version 2 now, and will name version 1 again")
    page.confirm("Move it back")
    page.sees("taggedversion 2version 1", "[aria-label='History of prod'] tr")
    assert zoo.checkpoint("prod")["step"] == 1

    page.click("version 1")
    page.click(f"{project}/base at step 100")
    page.lists("h1", ["Step 100"])
    visit(page_of(zoo, "/checkpoints/1"), "read", projects=[zoo.project])
    page.lists(".lineage li", ["Made from a project that you may not read"])
    assert project not in page.texts("body")[0]


def test_the_difference_of_two_checkpoints_by_layer(page, visit, run):
    def model(*values):
        names = ["embed.weight", "layers.2.a.weight", "layers.2.b.weight", "layers.10.a.weight", "head.weight"]
        return st({name: tensor(value) for name, value in zip(names, values)})

    send(run, 1, {"model.safetensors": model(1, 4, 4, 2, 1), "config.json": js(seed=2**64 - 1)}, **{"m.acc": 1}).ok()
    send(run, 2, {"model.safetensors": model(1, 5, 6, 4, math.nan), "config.json": js(seed=1)}, **{"m.acc": 2}).ok()
    visit(page_of(run, "/checkpoints/2"))
    page.click("Difference")
    page.type("Against", f"{run.project}/run@1" + Keys.ENTER)
    page.lists(".bar", ["embedsame", "headNaN", "layers.20.5000", "layers.101"])
    widths = page.script("return [...document.querySelectorAll('.bar i')].map((bar) => bar.style.width)")
    assert widths == ["0%", "100%", "50%", "100%"]
    assert page.texts("[aria-label='Tensors that differ'] td code")[:2] == ["head.weight", "layers.10.a.weight"]
    assert page.texts("[aria-label='Metrics that differ'] td") == ["acc", "2", "1"]
    assert page.texts("[aria-label='Files that differ'] td:first-child") == ["config.json", "model.safetensors"]
    assert page.texts("[aria-label='Config in the files that differs'] td")[:2] == ["seed", "1"]


def test_storage_adds_up_and_falls_after_a_purge(make_server, hub, page):  # the page closes first
    server = make_server(*hub.flags)
    shared = random_bytes(MIB)
    server.run("a", "kept").save(1, shared)
    server.run("b", "copy").save(1, shared)
    server.run("a", "scratch").save(1, random_bytes(4 * MIB))
    server.get(hub.add("acme/cached", {"model.bin": random_bytes(2 * MIB)}).url("model.bin")).ok()
    rest = [["Only in the Hub mirror", "2.0 MiB"], ["Shared, and so counted more than once above", "−1.0 MiB"]]

    def shows(total, *rows):
        page.until(lambda: sorted(page.script(STORED)) == sorted([*rows, *rest]), f"the rows {rows}")
        page.sees(f"Stored{total}", ".stats div")

    page.open(f"{server.url}/ui/storage")
    shows("7.0 MiB", ["a", "5.0 MiB"], ["b", "1.0 MiB"])
    page.click("By run")
    shows("7.0 MiB", ["a/kept ", "1.0 MiB"], ["b/copy ", "1.0 MiB"], ["a/scratch ", "4.0 MiB"])

    server.run("a", "scratch").delete().ok()
    page.click("Trash")
    page.sees("The run, with 1 checkpointDeleted just now4.0 MiB4.0 MiBin 24 h", "tr")
    page.sees("Trash4.0 MiB", ".stats div")
    page.click("Purge")
    page.sees("This removes 1 checkpoint and 1 run for good, and frees 4.0 MiB", "dialog")
    page.confirm("Purge")
    page.sees("The trash is empty")
    page.click("By project")
    shows("3.0 MiB", ["a", "1.0 MiB"], ["b", "1.0 MiB"])
    page.click("Admin")
    page.sees("In the store3.0 MiB", ".stats div")


def test_storage_says_what_slimming_would_save(page, visit, admin, run):
    for step in range(1, 5):
        slim_tools.save(run, step, slim_tools.apart)
    visit(f"storage?project={run.project}")
    saves = admin.get("/v1/usage", project=run.project).ok()["slimming_saves"]
    assert saves > 1024
    page.sees(f"Slimming would save{saves / 1024:.1f} KiB", ".stats div")


def test_a_webhook_is_made_tested_watched_and_deleted(page, visit, admin, run):
    receiver = Receiver(Answer(500))
    try:
        visit("webhooks", projects=[run.project])
        page.click("New webhook")
        page.type("URL", receiver.url)
        page.type("Events", "saved")
        page.confirm("Create webhook")
        assert page.copied("Copy the secret").startswith("whsec_")
        page.confirm("Close")
        page.find("a.name").click()
        page.click("Send a test")
        page.sees("The test failed", "#toasts")
        run.save(1)
        page.sees("saveddelivered", "tr")
        page.sees("testfailed", "tr")
        assert receiver.secret_path not in page.texts("body")[0]
        page.expect_refusals(404)  # a poll may be under way
        page.click("Delete")
        page.confirm("Delete")
        page.sees("No webhooks")
    finally:
        receiver.close()


def test_a_job_can_be_done_by_keyboard_alone(page, visit, run):
    def press(*keys):
        ActionChains(page.driver, duration=0).send_keys(*keys).perform()

    def go_to(name):
        page.until(lambda: page.controls(name), name)
        for _ in range(60):
            if page.driver.switch_to.active_element in page.controls(name):
                return press(Keys.ENTER)
            press(Keys.TAB)
        pytest.fail(f"Tab never reaches {name}")

    run.save(1)
    visit("", projects=[run.project])
    go_to(f"{run.project} / run")
    go_to("Tag step 1")
    page.until(lambda: page.controls("Add tag") and page.controls("Add tag")[0].is_enabled(), "the dialog")
    press("prod", Keys.ENTER)
    page.lists("tbody .tag", ["prod"])
    page.until(lambda: page.driver.switch_to.active_element in page.controls("Tag step 1"), "the focus to come back")
    go_to("Delete step 1")
    page.sees("Its tags go with it", "dialog")
    go_to("Delete")
    page.sees("No checkpoints yet")


def test_every_page_fits_a_dark_phone(page, visit, admin, run):
    log(run, "loss", [(1, 2), (2, "NaN")])
    for step in (10, 15):
        run.save_folder(step, SAMPLES / "hf-trainer" / f"checkpoint-{step}")
    tag(run, "prod", 10)
    page.resize(380, 700)
    visit("")
    background = "return getComputedStyle(document.body).backgroundColor"
    before = page.script(background)
    page.click("Switch between light and dark")
    fits = "return [...document.querySelectorAll('html, dialog')].every((e) => e.scrollWidth <= e.clientWidth)"
    name = f"{run.project}/run"
    others = ["", f"projects/{run.project}", f"compare?run={name}", "storage", "mirror", "webhooks", "admin"]
    tabs = ["/checkpoints/10", "?tab=tags", "?tab=attempts", ""]
    for path in (f"diff?a={name}@15&b={name}@10", *others, *(page_of(run, tab) for tab in tabs)):
        page.open(f"{admin.origin}/ui/{path}")
        page.lists(".loading", [])
        assert page.script(background) != before and page.script(fits), path
    page.click("Edit retention")
    page.click("Add an interval")
    page.find("dialog table")
    assert page.script(fits)
