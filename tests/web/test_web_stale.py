"""A page never acts on stale or unseen state, and says when it is behind."""

import contextlib
import signal

import pytest
from selenium.webdriver.common.keys import Keys
from web_tools import ASKS_AGAIN, STEPS, log, page_of, previewed, tag

from harness import wait_until

pytestmark = pytest.mark.once

# Keeps the page's next request of that method back until `window.letGo()`.
HOLD = """
const [method] = arguments;
const real = window.fetch;
window.letGo = null;
window.fetch = (url, options) => {
  if (options.method !== method) return real(url, options);
  window.fetch = real;
  return new Promise((resolve) => (window.letGo = () => resolve(real(url, options))));
};
"""
CLICK_WHEN_ASKED = """
new MutationObserver((_, observer) => {
  if (!document.querySelector("dialog .problem")) return;
  observer.disconnect();
  setTimeout(() => {
    document.querySelector("dialog .solid").click();
    window.clicked = true;
  });
}).observe(document.querySelector("dialog"), { childList: true, subtree: true });
"""


@contextlib.contextmanager
def overtaking(page, button, method):
    """The block runs after the dialog's last look and before its request arrives, so only the server can notice."""
    page.expect_refusals(412)
    page.script(HOLD, method)
    page.click(button)
    wait_until(lambda: page.script("return Boolean(window.letGo)"), "the request")
    yield
    page.script("window.letGo()")
    page.sees(ASKS_AGAIN, "dialog")


def test_notes_that_somebody_else_saved_are_not_erased(page, visit, run):
    run.patch(json={"notes": "old"}).ok()
    visit(page_of(run, "?tab=config"))
    run.patch(json={"notes": "first"}).ok()
    page.click("Edit notes")
    page.find("dialog")
    assert page.value("Notes") == "first"

    page.type("Notes", "mine")
    with overtaking(page, "Save notes", "PATCH"):
        run.patch(json={"notes": "second"}).ok()
    page.lists("dialog .notes", ["second"])
    assert (run.get().ok()["notes"], page.value("Notes")) == ("second", "mine")
    page.confirm("Save notes")
    assert run.get().ok()["notes"] == "mine"


def test_a_tag_that_has_moved_is_not_taken_from_the_other_checkpoint(page, visit, run):
    for step in (1, 2, 3):
        run.save(step)
    tag(run, "stable", 1)
    visit(page_of(run, "/checkpoints/1"))
    page.click("Tag")
    page.find("dialog .chip")
    tag(run, "stable", 2)
    page.expect_refusals(412)
    page.click("Remove the tag stable")
    page.sees("The tag stable has moved to another checkpoint", "dialog")
    assert run.checkpoint("stable")["step"] == 2

    page.type("New tag", "stable")
    page.sees("The tag stable is on step 2, and would move", "dialog")
    with overtaking(page, "Add tag", "PUT"):
        tag(run, "stable", 3)
    page.sees("The tag stable is on step 3, and would move", "dialog")
    page.confirm("Add tag")
    assert run.checkpoint("stable")["step"] == 1


def test_a_delete_takes_only_the_tags_that_it_listed(page, visit, run):
    for step in (1, 2):
        run.save(step)
    tag(run, "seen", 1)
    visit(page_of(run))
    page.click("Delete step 1")
    page.sees("Its tags go with it: seen.", "dialog")
    with overtaking(page, "Delete", "DELETE"):
        tag(run, "unseen", 1)
    page.sees("Its tags go with it: seen, unseen.", "dialog")
    assert run.steps() == [1, 2]
    page.confirm("Delete")
    page.lists(STEPS, ["2"])

    page.click("Delete run")
    page.sees("with its 1 checkpoint,", "dialog")
    with overtaking(page, "Delete run", "DELETE"):
        tag(run, "prod", 2)
    page.sees("Its tags go with it: prod.", "dialog")
    with overtaking(page, "Delete run", "DELETE"):
        run.save(3)
    page.sees("with its 2 checkpoints,", "dialog")
    assert run.steps() == [2, 3]


def test_exactly_what_retention_showed_goes_or_it_asks_again(page, visit, run):
    for step in range(1, 5):
        run.save(step)
    visit(page_of(run))
    page.click("Edit retention")
    page.click("Move them to the trash now, not at the next save")
    page.type("Last", "1")
    page.lists(previewed("Would go"), ["1", "2", "3"])
    with overtaking(page, "Save policy", "PATCH"):
        run.save(5)
    page.lists(previewed("Would go"), ["1", "2", "3", "4"])

    run.save(6)
    page.click("Save policy")
    page.lists(previewed("Would go"), ["1", "2", "3", "4", "5"])
    assert (run.steps(), run.get().ok()["keep"]) == ([1, 2, 3, 4, 5, 6], None)
    page.confirm("Save policy")
    assert run.steps() == [6]


def test_a_double_click_does_not_answer_the_second_question(page, visit, run):
    run.save(1)
    visit(page_of(run))
    page.click("Delete step 1")
    page.find("dialog [aria-busy=false]")
    tag(run, "prod", 1)
    page.script(CLICK_WHEN_ASKED)
    page.click("Delete")
    page.sees(ASKS_AGAIN, "dialog")
    page.find("dialog [aria-busy=false]")
    assert page.script("return window.clicked") and run.steps() == [1]


def test_a_refresh_keeps_the_focus_on_its_row_and_a_table_where_it_was_scrolled(page, visit, run):
    for step in range(1, 6):
        run.save(step)
    for step in (1, 2, 3):
        run.delete(f"checkpoints/{step}").ok()
    visit(f"storage?project={run.project}&tab=trash")
    page.script("arguments[0].focus()", page.controls("Restore")[1])
    run.delete("checkpoints/4").ok()
    page.sees("Step 4", "td")
    page.driver.switch_to.active_element.send_keys(Keys.ENTER)
    page.sees("Step 2 is restored")

    page.resize(380, 700)
    visit(page_of(run))
    page.script("arguments[0].focus()", page.controls("Tag step 5")[0])
    scrolled = "return document.querySelector('.scroll').scrollLeft"
    assert page.script(scrolled) > 0
    log(run, "val_loss", [(5, 1.5)])
    page.sees("1.5000", "td")
    assert page.script(scrolled) > 0 and page.driver.switch_to.active_element in page.controls("Tag step 5")


def test_a_release_asks_again_if_another_came_first(page, visit, run, admin):
    zoo = admin.run(run.project, "releases")
    first, second = run.save(1), run.save(2)
    visit(page_of(run, "/checkpoints/2"))
    page.click("Release")
    page.type("Tags", "prod")
    with overtaking(page, "Release", "POST"):
        zoo.post("releases", json={"from": f"{run.project}/run@{first['id']}", "tags": ["prod"]}).ok()
    page.sees("The tag prod is on version 1, and would move", "dialog")
    page.confirm("Release")
    assert zoo.checkpoint("prod")["source"]["id"] == second["id"]


def test_a_purge_takes_nothing_that_was_deleted_after_it_was_shown(page, visit, run):
    for step in (1, 2, 3):
        run.save(step)
    run.delete("checkpoints/1").ok()
    visit(f"storage?project={run.project}&tab=trash")
    page.click("Purge")
    page.sees("This removes 1 checkpoint for good", "dialog")
    run.delete("checkpoints/2").ok()
    page.confirm("Purge")
    assert run.steps(state="trashed") == [2]


def test_pages_follow_what_others_do(page, visit, run):
    run.save(1, metrics={"val_loss": 2})
    visit(f"projects/{run.project}?tab=leaderboard")
    run.save(2, metrics={"val_loss": 1})
    page.lists("tbody b", ["1", "2"])
    page.sees("1 run · 2 checkpoints", ".page-head")

    visit(page_of(run, "/checkpoints/1"))
    tag(run, "stable", 1)
    wait_until(lambda: page.texts(".page-head .tag") == ["stable"], "the page's own timer")
    run.delete("checkpoints/1", force=1).ok()
    page.sees("in the trash", ".page-head")

    run.save(3, attempt="a", files=2)
    visit(page_of(run, "/checkpoints/3?state=draft&attempt=a"))
    page.sees("Waiting for 1 of 2 files. A draft is never served")
    page.expect_refusals(404)
    whole = run.save(3, path="second.bin", attempt="a", files=2)
    page.until(lambda: page.url.endswith(whole["id"]), "the complete checkpoint")


def test_every_page_notices_that_its_token_was_revoked(page, visit, run, admin):
    log(run, "loss", [(1, 1)])
    run.save(1)
    page.expect_refusals(401)
    project = f"projects/{run.project}"
    runs = [page_of(run, rest) for rest in ("/checkpoints/1", "?tab=trash")]
    for path in (*runs, f"{project}?tab=leaderboard", f"{project}?tab=activity", "storage", "webhooks", "admin"):
        token = visit(path)
        admin.delete(f"/v1/tokens/{admin.with_token(token).get('/v1/whoami').ok()['token_id']}").ok()
        page.lists("h1", ["Sign in"])


def test_a_server_that_hangs_or_is_away_is_announced_and_costs_no_typing(make_server, page):  # the page closes first
    server = make_server()
    run = server.run()
    run.save(1)
    page.expect_refusals(0, 503)
    page.open(f"{server.url}/ui/{page_of(run, '?tab=config')}")
    page.click("Edit notes")
    page.type("Notes", "worth keeping" + Keys.TAB)
    server.process.send_signal(signal.SIGSTOP)
    try:
        page.sees("Not up to date: the server has not answered since", "#freshness")
        page.script("window.real = AbortSignal.timeout; AbortSignal.timeout = (ms) => real.call(AbortSignal, ms / 40)")
        page.click("Save notes")
        page.sees("The server does not answer", "dialog")
        page.script("AbortSignal.timeout = real")
    finally:
        server.process.send_signal(signal.SIGCONT)
    page.lists("#freshness", [""])

    server.stop()
    page.sees("Not up to date", "#freshness")
    server.start()
    page.confirm("Save notes")
    page.lists(".notes", ["worth keeping"])
    page.lists("#freshness", [""])
