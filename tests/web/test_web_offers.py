"""What a page offers works, or says in plain words why not."""

import re
import subprocess

import pytest
from layouts.layout_tools import js, layers, pt, send, st
from selenium.webdriver.common.keys import Keys
from web_tools import STEPS, page_of, previewed, tag

from harness import SAMPLES, clean_env, conda_env, random_bytes
from harness.hub import StandInHub

pytestmark = pytest.mark.once


def problem(page):
    text = page.find(".problem").text
    assert not re.search(r"\w=|GET|PUT|POST|PATCH|DELETE|/v1/", text), text
    return text


def test_the_python_code_loads_the_model_and_tells_no_earlier_endpoint_the_token(page, visit, run, tmp_path):
    saved = run.save_folder(10, SAMPLES / "hf-trainer" / "checkpoint-10")
    token = visit(page_of(run, "/checkpoints/10"), "read")
    code = f"import transformers\n{page.copied('Copy from_pretrained')}\nprint(model.num_parameters())"
    with StandInHub() as earlier:
        env = clean_env(CKPT_TOKEN=token, HF_ENDPOINT=earlier.url, HF_HOME=tmp_path)
        done = subprocess.run([conda_env("torch") / "bin/python", "-c", code], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        # The library may ask it something of its own.
        assert not [asked for asked in earlier.requests if run.project in asked.path or token in str(asked.headers)]
    assert int(done.stdout.split()[-1]) == saved["meta"]["found"]["parameters"]
    assert not list(tmp_path.rglob("optimizer.pt"))


def test_from_pretrained_is_offered_only_where_it_can_load(page, visit, run):
    config, weights = {"config.json": js(model_type="gpt2")}, st(layers())
    cases = [
        ({"model.safetensors": weights}, False),
        ({"model.safetensors": weights, "config.json": js(lr=0.1)}, False),
        ({"weights.safetensors": weights, **config}, False),
        ({"model/model.safetensors": weights, **config}, False),
        ({"model.safetensors": weights, **config}, True),
        ({"pytorch_model.bin": pt(layers()), **config}, True),
    ]
    for step, (files, is_offered) in enumerate(cases):
        saved = send(run, step, files).ok()
        visit(page_of(run, f"/checkpoints/{step}"))
        assert bool(page.controls("Copy from_pretrained")) == is_offered, files.keys()
        if is_offered:
            run.head(f"/{run.project}/run/resolve/{saved['id']}/model.safetensors").ok()


def test_weights_only_offers_the_choice(page, visit, run):
    send(run, 1, {"gan.pt": pt({"generator": layers(1.0), "discriminator": layers(5.0)})}).ok()
    visit(page_of(run, "/checkpoints/1"))
    page.expect_refusals(409)
    page.click("Weights only")
    assert "more than one key" in problem(page)
    page.click("The key discriminator")
    expected = run.get("checkpoints/1/weights.safetensors", key="discriminator")
    assert page.downloaded(expected.headers.get_filename()) == expected.ok()


def test_a_damaged_download_gives_the_reason(page, visit, registry, run):
    content = random_bytes(1000)
    run.save(1, content)
    registry.corrupt_blob(content)
    page.expect_refusals(409)
    for path, control in (("", "Download step 1"), ("/checkpoints/1", "Download"), ("/checkpoints/1", "model.bin")):
        visit(page_of(run, path))
        page.click(control)
        assert "Uploading the same file again heals it" in problem(page)


def test_a_new_interval_counts_and_best_chooses_its_metric(page, visit, run):
    for step, mmlu in {500: 0.75, 1000: 0.5, 1500: 0.25, 1600: 0.5}.items():
        run.save(step, metrics={"mmlu": mmlu})
    visit(page_of(run))
    page.click("Edit retention")
    page.click("Add an interval")
    page.lists(previewed("Would go"), ["500", "1,500"])
    page.type("Best", "1")
    page.sees("No checkpoint has a value of val_loss", "dialog")
    page.type("Best by", "mmlu" + Keys.TAB)
    page.lists(previewed("Would go"), ["1,500"])
    assert not page.texts("dialog .notice")
    page.confirm("Save policy")
    settings = run.get().ok()
    assert settings["keep"] == {"best": 1, "every": [{"steps": 1000}]}
    assert settings["best"] == {"metric": "mmlu", "mode": "max"}

    run.patch(f"/v1/projects/{run.project}", json={"best": {"metric": "mmlu", "mode": "min"}}).ok()
    page.click("Edit retention")
    page.type("Best by", Keys.TAB)
    page.lists(previewed("Would go"), ["500"])
    assert not page.texts("dialog .notice")


def test_a_removed_tag_keeps_its_history_and_can_go_back_to_what_is_in_the_trash(page, visit, run):
    for step in (1, 2):
        run.save(step)
    tag(run, "prod", 1)
    run.delete("tags/prod").ok()
    run.delete("checkpoints/1").ok()
    visit(page_of(run, "?tab=tags"))
    page.sees("prodnothing, since it was removed", "tr")
    page.click("Move back")
    page.sees("will be restored first", "dialog")
    page.confirm("Move it back")
    assert (run.checkpoint("prod")["step"], run.steps()) == (1, [1, 2])

    run.delete("checkpoints/2").ok()
    run.save(2)
    page.expect_refusals(409)
    page.click("Trash")
    page.click("Restore")
    assert "promote it to another step" in problem(page)


def test_the_head_of_a_branch_is_deleted_after_a_second_question(page, visit, run, admin):
    zoo = admin.run(run.project, "zoo")
    zoo.post("releases", json={"from": f"{run.project}/run@{run.save(1)['id']}"}).ok()
    admin.post(f"/api/models/{run.project}/zoo/branch/dev", json={}).ok()
    visit(page_of(zoo))
    page.expect_refusals(409)
    page.click("Delete step 1")
    page.click("Delete")
    assert "head of branch 'dev'" in problem(page)
    page.confirm("Delete anyway")
    assert zoo.steps() == []


def test_refusals_come_in_plain_words_or_with_a_button(page, visit, run, admin):
    run.save(1)
    admin.run(run.project, "release").save(1)
    admin.run(run.project, "tuned").put("attempts/1", json={"init": f"{run.project}/run@1"}).ok()
    page.expect_refusals(404, 409)
    visit(page_of(run, "/checkpoints/1"))
    page.click("Promote")
    page.find("dialog")
    page.click("Promote")
    assert "Choose another step or run" in problem(page)
    page.confirm("Cancel")

    page.click("Release")
    page.type("To", f"{run.project}/release" + Keys.ENTER)
    assert "Choose a new name" in problem(page)
    page.confirm("Cancel")

    page.click("Delete")
    page.find("dialog")
    page.click("Delete")
    assert "could not restart without this" in problem(page)
    page.confirm("Delete anyway")
    assert run.steps() == []

    for path in ("/checkpoints/absent", "-absent"):
        visit(page_of(run, path))
        assert page.texts(".state h3") == ["Not found"] and problem(page)


def test_a_protected_tag_is_set_by_an_admin_and_refused_in_plain_words(page, visit, run):
    for step in (1, 2):
        run.save(step)
    tag(run, "prod", 1)
    visit(f"projects/{run.project}")
    page.click("Protect tags")
    page.type("Tags or globs", "prod, v*")
    page.confirm("Save")
    page.sees("protects prod, v*", ".page-head")

    visit(page_of(run), "write")
    page.expect_refusals(403)
    page.click("Delete step 1")
    page.click("Delete")
    assert "Ask an admin" in problem(page)
    assert page.texts(STEPS) == ["2", "1"]


def test_revoking_one_s_own_and_the_last_admin_token_says_so_first(make_server, page):  # the page closes first
    server = make_server("--auth", "on")
    page.expect_refusals(401)
    page.open(f"{server.url}/ui/admin")
    page.type("Token", server.admin_token + Keys.ENTER)
    page.click("Revoke")
    page.sees("You are signed in with this token", "dialog")
    page.sees("This is the last admin token for all projects", "dialog")
    page.confirm("Cancel")

    server.admin.post("/v1/tokens", json={"name": "spare", "role": "admin"}).ok()
    page.click("Revoke")
    page.until(lambda: page.controls("Revoke")[0].is_enabled(), "the dialog's look")
    assert "last admin token" not in page.texts("dialog")[0]


def test_a_pin_shows_its_progress_inside_a_file_and_unpinning_asks_first(page, visit, admin, hub):
    repo = hub.add("acme/tiny", {"model.bin": random_bytes(4 << 20)})
    fault = repo.fault("model.bin", pause_at=2 << 20)
    visit("mirror")
    page.click("Pin a repo")
    page.type("Repo", "acme/tiny")
    page.confirm("Pin")
    page.sees("of 4.0 MiB", "[aria-label='Fetching now']")
    page.sees("2.0 MiB of 4.0 MiB", "[aria-label=Pins]")
    fault.resume.set()
    page.sees("ready", "[aria-label=Pins]")

    page.click("Unpin")
    page.sees("held by user-", "dialog")
    assert len(admin.items("/v1/mirror/pins")) == 1
    page.confirm("Unpin")
    assert admin.items("/v1/mirror/pins") == []

    page.click("Evict")
    page.until(lambda: page.controls("Cancel") and page.controls("Evict")[0].is_enabled(), "the dialog's look")
    admin.post("/v1/mirror/pins", json={"repo": "acme/tiny"}).ok()
    page.click("Evict")
    page.sees("Its pins go too: main", "dialog")
    page.confirm("Evict")
    page.sees("Nothing is cached")
