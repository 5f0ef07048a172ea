"""What people do in the UI, in a real browser, against a server that requires tokens."""

import subprocess

import pytest
from selenium.webdriver.common.keys import Keys
from slimming import slim_tools
from web_tools import PLOT, RUN_NAMES, STEPS, log, new_token, previewed

from harness import SAMPLES, clean_env, random_bytes, sha256, wait_until

pytestmark = pytest.mark.once

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"


def test_a_shared_link_leads_through_sign_in_to_its_page(page, admin, run):
    run.save(1)
    page.open(f"{admin.origin}/ui/runs/{run.project}/run")
    page.type("Token", "ckpt_wrong" + Keys.ENTER)
    page.find("form [role=alert]")
    page.expect_refusals(401)

    page.type("Token", new_token(admin, "read") + Keys.ENTER)
    page.lists(STEPS, ["1"])
    [cookie] = page.driver.get_cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

    page.click("Sign out")
    page.lists("h1", ["Sign in"])


def test_the_empty_home_page_offers_a_command_that_works(page, visit, tmp_path):
    token = visit("", "write", projects=["my-project"])
    (tmp_path / "model.pt").write_bytes((SAMPLES / "single-file-prev" / "last.pt").read_bytes())
    command = page.copied("Copy the upload command")
    subprocess.run(["sh", "-c", command], cwd=tmp_path, env=clean_env(CKPT_TOKEN=token), check=True)
    page.lists(RUN_NAMES, ["my-project / my-run"])


def test_finding_the_best_run_and_comparing_it(page, visit, admin, project):
    for name, loss in {"good": 1.5, "best": 1.25, "poor": 3}.items():
        run = admin.run(project, name)
        run.patch(json={"config": {"depth": 4, "optimizer": {"lr": loss / 10}}, "notes": f"about-{name}"}).ok()
        log(run, "val_loss", [(0, 9), (10, loss)])
        run.save(10)
    visit(f"projects/{project}")
    page.find(".sparkline polyline")
    page.type("Rank by metric", "val_loss" + Keys.ENTER)
    page.lists(RUN_NAMES, ["best", "good", "poor"])
    page.type("Search runs", "about-poor")
    page.lists(RUN_NAMES, ["poor"])
    page.open(page.url)
    page.lists(RUN_NAMES, ["poor"])

    page.click("Leaderboard")
    page.lists("tbody b", ["1.2500", "1.5000", "3"])

    page.open(f"{admin.origin}/ui/projects/{project}")
    page.click(f"Select {project}/best")
    page.click(f"Select {project}/poor")
    page.click("Compare 2 runs")
    page.lists("[aria-label='Config that differs'] td", ["optimizer.lr", "0.125", "0.3"])
    page.point_at(PLOT, 300)
    page.lists(".readout div", ["best1.2500", "poor3"])


def test_tagging_downloading_deleting_and_restoring(page, visit, run):
    weights = random_bytes(1000)
    run.save(1, weights)
    run.save(2)
    visit(f"runs/{run.project}/run", "write")
    page.click("Tag step 1")
    page.type("New tag", "latest" + Keys.ENTER)
    page.find("dialog [role=alert]")
    page.expect_refusals(400, 409)  # the latter is how the API says that a run is in the trash
    page.type("New tag", "prod")
    page.confirm("Add tag")
    assert run.checkpoint("prod")["step"] == 1

    page.click("Download step 1")
    assert page.downloaded("model.bin") == weights

    page.click("Delete step 1")
    page.confirm("Delete")
    page.lists(STEPS, ["2"])
    page.click("Trash")
    page.click("Restore")
    page.sees("The trash is empty")
    assert run.load("prod") == weights

    page.click("Delete run")
    page.confirm("Delete run")
    page.sees("in the trash", "tbody")
    page.click("run")
    page.click("Restore run")
    page.lists(STEPS, ["2", "1"])
    assert run.steps() == [1, 2]


def test_keep_full_is_previewed_shown_and_kept_by_the_form(page, visit, run):
    for step in (1, 2, 3):
        slim_tools.save(run, step)
    visit(f"runs/{run.project}/run")
    page.click("Edit retention")
    page.type("Whole, with their optimizer", "2")
    page.sees("1 checkpoint would lose the optimizer")
    page.confirm("Save policy")
    page.sees("Keeps everything, slim but for the last 2")
    assert slim_tools.settle(run) == [1]
    visit(f"runs/{run.project}/run")
    page.lists("td .badge[title*=optimizer]", ["slim"])
    page.click("Edit retention")
    page.type("Last", "9")
    page.lists(previewed("Would stay"), ["1", "2", "3"])
    page.confirm("Save policy")
    page.sees("Keeps the last 9, slim but for the last 2")


def test_retention_is_previewed_before_it_is_saved(page, visit, run):
    for step in range(1, 6):
        run.save(step)
    visit(f"runs/{run.project}/run")
    page.click("Edit retention")
    page.type("Last", "1")
    page.click("Add an interval")
    page.type("Interval", "2")
    page.lists(previewed("Would go"), ["1", "3"])
    assert run.get().ok()["keep"] is None

    page.click("Move them to the trash now, not at the next save")
    page.confirm("Save policy")
    page.lists(STEPS, ["5", "4", "2"])
    page.sees("Keeps the last 1, every 2 steps")

    run.patch(f"/v1/projects/{run.project}", json={"keep": {"last": 2}}).ok()
    page.click("Edit retention")
    page.click("Follow the project's policy")
    page.lists(previewed("Would go"), ["2"])
    page.confirm("Save policy")
    page.sees("Keeps the last 2, as the project does")


def test_a_checkpoint_shows_its_contents_and_can_be_promoted(page, visit, run, admin):
    folder = SAMPLES / "hf-trainer" / "checkpoint-10"
    saved = run.save_folder(10, folder)
    visit(f"runs/{run.project}/run/checkpoints/latest")
    assert page.url.endswith(saved["id"])
    page.sees(f"{saved['meta']['found']['parameters']:,}", ".stats")
    tensor = run.items("checkpoints/10/tensors", file="model.safetensors")[-1]
    page.sees(f"{tensor['dtype']} {tensor['shape']}", ".tree")
    assert page.copied("Copy the SHA-256 of config.json") == sha256((folder / "config.json").read_bytes())
    assert f"ckpt pull {run.project}/run@{saved['id']} " in page.copied("Copy ckpt pull")

    page.click("Promote")
    page.type("Tags", "v1")
    page.confirm("Promote")
    page.sees("release", ".trail")
    assert admin.run(run.project, "release").checkpoint("v1")["files"] == saved["files"]


def test_whatever_users_name_stays_text(page, visit, run, tmp_path):
    path = f"-dir #1?/{MARKUP} it's $(touch injected) `touch injected`.bin"
    header = f'{{"{MARKUP}":{{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}}}'.encode()
    files = {path: b"weights", "a.safetensors": len(header).to_bytes(8, "little") + header + b"\0"}
    run.patch(json={"notes": MARKUP, "status": MARKUP, "config": {MARKUP: MARKUP, "seed": 2**64 - 1}}).ok()
    run.save_files(1, files)
    for name in (MARKUP, "__proto__", "constructor"):
        log(run, name, [(1, 1), (2, 2)], attempt="a")
    run.put("attempts/b", json={"context": {MARKUP: MARKUP}}).ok()

    def shows_markup_in(*selectors):
        for selector in selectors:
            page.sees(MARKUP, selector)
        assert not page.texts("#injected, main img")

    token = visit(f"projects/{run.project}")
    shows_markup_in(".excerpt", ".status")
    page.click("run")
    page.lists("figcaption h3", [MARKUP, "__proto__", "constructor"])
    page.point_at(PLOT)
    shows_markup_in(".readout")
    page.click("Config and notes")
    shows_markup_in(".notes", ".facts dt", ".facts dd")
    page.sees(str(2**64 - 1))
    page.click("Attempts")
    page.click("Show how b was started")
    shows_markup_in("dialog dt", "dialog dd")
    page.confirm("Close")
    page.click("1")
    shows_markup_in("[aria-label=Files] a", ".tree")

    for button in (f"Copy the curl line for {path}", "Copy curl"):
        subprocess.run(["sh", "-c", page.copied(button)], cwd=tmp_path, env=clean_env(CKPT_TOKEN=token), check=True)
    made = {str(file.relative_to(tmp_path)): file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    assert made == {path.split("/")[1]: b"weights", **{f"run-1/{name}": data for name, data in files.items()}}


@pytest.mark.parametrize("role", ["read", "eval", "write", "admin"])
def test_controls_that_a_role_may_not_use_are_absent(page, visit, run, role):
    def present(*names):
        return [bool(page.controls(name)) for name in names]

    writes = role in ("write", "admin")
    run.save(1)
    visit(f"runs/{run.project}/run", role)
    assert present("Download step 1", "Admin", "Webhooks") == [True, role == "admin", role == "admin"]
    assert present("Tag step 1", "Delete step 1", "Edit retention", "Rename", "Delete run") == [writes] * 5
    page.click("1")
    page.lists("h1", ["Step 1"])
    assert present("Tag", "Promote", "Release", "Slim", "Delete") == [writes] * 5
    page.click("Mirror")
    page.lists("h1", ["Hub mirror"])
    assert present("Pin a repo") == [writes]


def test_an_admin_scrubs_and_manages_tokens(page, visit, admin, run):
    weights = random_bytes(1 << 20)
    for step in (1, 2, 3):
        run.save(step, weights)
    visit("admin")
    page.sees("Saved by dedupe2.", ".stats div")
    page.click("Scrub now")
    wait_until(lambda: admin.get("/v1/admin/status").ok()["scrub"]["last"], "the scrub")

    visit("admin", projects=[run.project])
    assert not page.controls("Scrub now")
    page.click("New token")
    page.type("Name", "trainer")
    page.confirm("Create token")
    trainer = admin.with_token(page.copied("Copy the token"))
    assert trainer.get("/v1/whoami").ok()["projects"] == [run.project]
    page.confirm("Close")
    page.sees("trainer", "tbody")
    row = page.script("return [...document.querySelectorAll('tr')].find((r) => r.textContent.startsWith('trainer'))")
    row.find_element("tag name", "button").click()
    page.confirm("Revoke")
    trainer.get("/v1/runs").fails(401)


def test_the_admin_page_says_how_to_turn_gc_on_again(page, make_server):
    server = make_server()
    server.sql("UPDATE registry SET home = 'another server'")
    page.open(f"{server.url}/ui/admin")
    page.sees("only grows: the database was restored, cloned, upgraded or failed over. Run ckptd adopt", ".notice")
    assert not page.controls("Collect now")
    server.command("adopt")
    page.open(f"{server.url}/ui/admin")
    page.sees("Collect now")
    assert not page.script("return document.querySelector('.notice')")
    page.driver.get("about:blank")  # before its server stops
