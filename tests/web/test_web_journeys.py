"""What people do in the UI, in a real browser, against a server that requires tokens."""

import math
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from slimming import slim_tools

from harness import SAMPLES, clean_env, random_bytes, sha256, unique_name, wait_until
from harness.hub import StandInHub

pytestmark = pytest.mark.once

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
RUN_NAMES = "tbody a.name"
STEPS = "[aria-label=Checkpoints] tbody a.name"


@pytest.fixture(scope="module")
def hub():
    with StandInHub() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def admin(make_module_server, hub):
    server = make_module_server("--auth", "on", *hub.flags)
    return server.admin


@pytest.fixture
def run(admin, project):
    return admin.run(project)


@pytest.fixture
def visit(page, admin):
    """Opens a path below /ui/, signed in with a new token, which it returns."""

    def open_as(path, role="admin", **options):
        token = new_token(admin, role, **options)
        cookie = admin.post("/v1/session", json={"token": token}).headers["Set-Cookie"]
        name, value = cookie.split(";")[0].split("=")
        page.devtools("Network.setCookie", name=name, value=value, url=admin.origin, httpOnly=True)
        page.open(f"{admin.origin}/ui/{path}")
        return token

    return open_as


def new_token(admin, role, **options):
    return admin.post("/v1/tokens", json={"name": unique_name("user"), "role": role, **options}).ok()["token"]


def log(run, name, values, **query):
    run.post("metrics", json=[{"step": step, name: value} for step, value in values], **query).ok()


def query_of(url):
    return {name: values[0] for name, values in parse_qs(urlsplit(url).query).items()}


def hover(page, x=0):
    ActionChains(page.driver, duration=0).move_to_element_with_offset(page.find(".plot:has(canvas)"), x, 0).perform()


def test_a_shared_link_leads_through_sign_in_to_its_page(page, admin, run):
    run.save(1)
    page.open(f"{admin.origin}/ui/runs/{run.project}/run")
    page.type("Token", "ckpt_wrong" + Keys.ENTER)
    page.find("form [role=alert]")
    assert ["status of 401" in error for error in page.errors()] == [True]

    page.type("Token", new_token(admin, "read") + Keys.ENTER)
    page.lists(STEPS, ["1"])
    [cookie] = page.driver.get_cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

    page.click("Sign out")
    page.lists("h1", ["Sign in"])
    assert all("status of 401" in error for error in page.errors())  # a refresh may have been under way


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
    hover(page, 300)
    page.lists(".readout div", ["best1.2500", "poor3"])


def test_runs_come_in_pages(page, visit, admin, project):
    for number in range(27):
        admin.run(project, f"run-{number:02}").patch(json={}).ok()
    visit(f"projects/{project}?sort=name")
    page.click("Next page")
    page.lists(RUN_NAMES, ["run-25", "run-26"])


def test_zooming_fetches_detail_and_the_link_keeps_the_view(page, visit, run):
    log(run, "loss", [(step, 2 + math.sin(step)) for step in range(20_000)])
    visit(f"runs/{run.project}/run")
    hover(page)
    ActionChains(page.driver, duration=0).click_and_hold().move_by_offset(30, 0).move_by_offset(
        10, 0
    ).release().perform()
    zoomed = wait_until(lambda: query_of(page.url), "the range in the URL")
    assert 9000 < int(zoomed["from"]) < int(zoomed["to"]) < 11_000
    asked = "return performance.getEntriesByType('resource').map((entry) => entry.name).join(' ')"
    wait_until(lambda: f"from={zoomed['from']}&to={zoomed['to']}" in page.script(asked), "a request for the range")

    page.click("Log scale")
    page.find(".plot").send_keys("+")
    closer = query_of(page.url)
    assert int(zoomed["from"]) < int(closer["from"]) < int(closer["to"]) < int(zoomed["to"])
    page.open(page.url)
    assert page.controls("Log scale")[0].is_selected()
    hover(page)
    page.sees("Step", ".readout")
    step = int(page.texts(".readout strong")[0].removeprefix("Step ").replace(",", ""))
    assert int(closer["from"]) < step < int(closer["to"])
    assert float(page.texts(".readout b")[0]) == pytest.approx(2 + math.sin(step), abs=1e-3)

    page.click("Reset zoom")
    assert query_of(page.url) == {"log": "1"}

    page.click("Log scale")
    whole = page.texts(".dygraph-axis-label-y")
    hover(page)
    ActionChains(page.driver, duration=0).click_and_hold().move_by_offset(0, 30).move_by_offset(
        0, 9
    ).release().perform()
    page.sees("Reset zoom")
    assert max(map(float, page.texts(".dygraph-axis-label-y"))) < 2.5
    ActionChains(page.driver, duration=0).double_click().perform()
    page.lists(".dygraph-axis-label-y", whole)


def test_rewinds_nan_and_drafts_show_and_the_page_follows_the_job(page, visit, run):
    log(run, "val_loss", [(10, 3), (20, 2), (30, 7), (40, "NaN")], attempt="first")
    for step in (20, 30):
        run.save(step, attempt="first")
    run.put("attempts/second", json={"from": 20}).ok()
    log(run, "val_loss", [(30, 2.5), (50, 2.25)], attempt="second")
    run.save(50, attempt="second", files=3)
    visit(f"runs/{run.project}/run")
    page.lists("tbody .badges", ["draft", "abandoned", "latestbest"])
    page.sees("Waiting for 2 of 3 files")
    page.lists("figcaption .badge", ["has NaN"])
    hover(page, 20)
    page.sees("first, abandoned7", ".readout")
    hover(page, 20 - page.find(".plot:has(canvas)").size["width"] // 4)
    page.sees("Rewound from step 40 of first", ".readout")

    run.save(60, attempt="second", metrics={"val_loss": 1.5})
    page.lists("figcaption b", ["1.5000"])
    page.lists(STEPS, ["50", "60", "30", "20"])
    page.click("50")
    page.sees("A draft is never served")


def test_tagging_downloading_deleting_and_restoring(page, visit, run):
    weights = random_bytes(1000)
    run.save(1, weights)
    run.save(2)
    visit(f"runs/{run.project}/run", "write")
    page.click("Tag step 1")
    page.type("New tag", "latest" + Keys.ENTER)
    page.find("dialog [role=alert]")
    assert ["status of 400" in error for error in page.errors()] == [True]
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
    assert {error[-14:] for error in page.errors()} == {"409 (Conflict)"}  # how the API says that a run is in the trash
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
    page.lists("dialog .notice p", ["Steps 1 · 3"])
    assert run.get().ok()["keep"] is None

    page.click("Move them to the trash now, not at the next save")
    page.confirm("Save policy")
    page.lists(STEPS, ["5", "4", "2"])
    page.sees("Keeps the last 1, every 2 steps")

    run.patch(f"/v1/projects/{run.project}", json={"keep": {"last": 2}}).ok()
    page.click("Edit retention")
    page.click("Follow the project's policy")
    page.lists("dialog .notice p", ["Steps 2"])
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
    assert f'from_pretrained("{run.project}/run", revision="{saved["id"]}"' in page.copied("Copy from_pretrained")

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

    def shows_markup_in(*selectors):
        for selector in selectors:
            page.sees(MARKUP, selector)
        assert not page.texts("#injected, main img")

    token = visit(f"projects/{run.project}")
    shows_markup_in(".excerpt", ".status")
    page.click("run")
    page.lists("figcaption h3", [MARKUP, "__proto__", "constructor"])
    hover(page)
    shows_markup_in(".readout")
    page.click("Config and notes")
    shows_markup_in(".notes", ".facts dt", ".facts dd")
    page.sees(str(2**64 - 1))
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
    assert present("Download step 1", "Admin") == [True, role == "admin"]
    assert present("Tag step 1", "Delete step 1", "Edit retention", "Delete run") == [writes] * 4
    page.click("1")
    page.lists("h1", ["Step 1"])
    assert present("Tag", "Promote", "Delete") == [writes] * 3
    page.click("Mirror")
    page.lists("h1", ["Hub mirror"])
    assert present("Pin a repo") == [writes]


def test_pinning_watching_a_fill_and_evicting(page, visit, hub):
    repo = hub.add("acme/tiny", {"model.bin": random_bytes(2 << 20)})
    fault = repo.fault("model.bin", pause_at=1 << 20)
    visit("mirror")
    page.click("Pin a repo")
    page.type("Repo", "acme/tiny")
    page.confirm("Pin")
    page.sees("of 2.0 MiB", "[aria-label='Fetching now']")
    fault.resume.set()
    page.sees("ready", "[aria-label=Pins]")
    page.click("Evict")
    page.confirm("Evict")
    page.sees("Nothing is cached")


def test_an_admin_sees_storage_and_manages_tokens(page, visit, admin, run):
    weights = random_bytes(1 << 20)
    for step in (1, 2, 3):
        run.save(step, weights)
    visit("admin")
    page.sees(f"{run.project}1.0 MiB3.0 MiB", "tr")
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


def test_a_narrow_dark_screen_and_a_missing_run(page, visit, run, admin):
    log(run, "loss", [(1, 2), (2, 1)])
    run.save_folder(10, SAMPLES / "hf-trainer" / "checkpoint-10")
    page.resize(380, 700)
    visit("")
    background = "return getComputedStyle(document.body).backgroundColor"
    before = page.script(background)
    page.click("Switch between light and dark")
    for path in ("", f"runs/{run.project}/run", f"runs/{run.project}/run/checkpoints/10", "mirror", "admin"):
        page.open(f"{admin.origin}/ui/{path}")
        assert page.script(background) != before
        assert page.script("return document.documentElement.scrollWidth") <= 380, path

    page.open(f"{admin.origin}/ui/runs/{run.project}/absent")
    page.sees("Not found")
    assert ["status of 404" in error for error in page.errors()] == [True]


def test_an_outage_is_announced_and_costs_no_typing(make_server, page):  # in this order, the page closes first
    server = make_server()
    run = server.run()
    run.save(1)
    page.open(f"{server.url}/ui/runs/{run.project}/run?tab=config")
    page.click("Edit notes")
    page.type("Notes", "worth keeping")
    server.stop()
    page.click("Save notes")
    page.sees("The server does not answer", "dialog")
    wait_until(page.find(".stale-only").is_displayed, "the header's warning")

    server.start()
    page.confirm("Save notes")
    page.lists(".notes", ["worth keeping"])
    assert not page.find(".stale-only").is_displayed()
    assert all("Failed to load resource" in error for error in page.errors())
