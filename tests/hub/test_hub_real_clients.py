"""huggingface_hub 1.x and 0.x, transformers and peft, with hf_xet installed and no setting but HF_ENDPOINT."""

import contextlib
import json
import random
import re
import subprocess
import threading
from pathlib import Path

import pytest
from cli.cli_support import write_tree
from formats import format_builders as build
from hub_client import HubClient
from hub_support import MIB, settle
from layouts.layout_tools import without
from push_tools import Repo
from registry.registry_tools import events
from releases.release_tools import Team

from harness import in_parallel, random_bytes, sha256, wait_until
from harness.support import scratch_dir

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def new_client(_module_mirror):
    with contextlib.closing(HubClient("torch", _module_mirror.url)) as client:
        assert client("import huggingface_hub; result = huggingface_hub.__version__").startswith("1.")
        yield client


@pytest.fixture(scope="module")
def old_client(_module_mirror):
    with contextlib.closing(HubClient("hub0", _module_mirror.url)) as client:
        assert client("import huggingface_hub; result = huggingface_hub.__version__").startswith("0.")
        yield client


@pytest.fixture(params=["new_client", "old_client"])
def client(request, mirror):
    return request.getfixturevalue(request.param)


def contents(folder):
    paths = [
        path for path in Path(folder).rglob("*") if path.is_file() and ".cache" not in path.relative_to(folder).parts
    ]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def some_files():
    return {"config.json": b"{}", "weights.bin": random_bytes(200_000), "sub/a b+é#.txt": b"odd", "empty": b""}


@pytest.mark.parametrize("kind", ["model", "dataset"])
def test_snapshots_come_through_the_mirror_and_are_fetched_once(client, mirror, hub, name, kind):
    files = some_files()
    repo = hub.add(("datasets/" if kind == "dataset" else "") + name, files)
    for _ in range(2):
        code = "result = snapshot_download(name, repo_type=kind, cache_dir=cache)"
        assert contents(client(code, name=name, kind=kind)) == files
    assert {path: repo.sent[path] for path in files} == {path: len(data) for path, data in files.items()}
    assert not [request for request in hub.requests if "hf_hub" in (request.headers["User-Agent"] or "")]
    assert not hub.asked("xet")


def test_hf_download(client, mirror, hub, name, tmp_path):
    files = some_files()
    hub.add(name, files)
    command = [client.prefix / "bin/hf", "download", name, "--local-dir", tmp_path]
    result = subprocess.run(command, env=client.env, capture_output=True, text=True, check=False)
    client.guard.requests.clear()  # the command may look for its own updates
    assert result.returncode == 0, result.stderr
    assert contents(tmp_path) == files


@pytest.mark.parametrize("source", ["mirrored", "own"])
def test_the_api_and_the_file_system(client, mirror, hub, name, source):
    files = some_files()
    sha = hub.add(name, files).sha if source == "mirrored" else mirror.run(*name.split("/")).save_files(7, files)["id"]
    code = """
        api, fs = HfApi(), HfFileSystem()
        with fs.open(f"{name}/weights.bin", block_size=1000) as file:
            file.seek(150_000)
            piece = file.read(8).hex()
        result = {
            "piece": piece,
            "text": fs.read_text(f"{name}/sub/a b+é#.txt"),
            "found": sorted(path.removeprefix(name + "/") for path in fs.find(name)),
            "files": sorted(api.list_repo_files(name)),
            "sizes": {each.rfilename: each.size for each in api.model_info(name, files_metadata=True).siblings},
            "paths": [each.path for each in api.get_paths_info(name, ["sub", "absent", "empty"])],
            "main": api.list_repo_refs(name, include_pull_requests=True).branches[0].target_commit,
            "commits": [each.commit_id for each in api.list_repo_commits(name)],
            "exists": [api.file_exists(name, "empty"), api.file_exists(name, "x"), api.repo_exists(name + "x")],
        }
        api.auth_check(name)
    """
    assert client(code, name=name) == {
        "piece": files["weights.bin"][150_000:150_008].hex(),
        "text": "odd",
        "found": sorted(files),
        "files": sorted(files),
        "sizes": {path: len(data) for path, data in files.items()},
        "paths": ["sub", "empty"],
        "main": sha,
        "commits": [sha],
        "exists": [True, False, False],
    }


def test_errors_become_the_right_exceptions(client, mirror, hub, name):
    hub.add(name, some_files())
    hub.add(name + "-gated", some_files(), gated=True)
    for arguments, exception in [
        (f"'{name}', 'absent'", "EntryNotFoundError"),
        (f"'{name}', 'config.json', revision='nope'", "RevisionNotFoundError"),
        (f"'{name}-absent', 'config.json'", "RepositoryNotFoundError"),
        (f"'{name}-gated', 'config.json'", "GatedRepoError"),
    ]:
        raised = client.attempt(f"hf_hub_download({arguments}, cache_dir=cache)")["raised"]
        assert exception in raised
        assert "LocalEntryNotFoundError" not in raised
    upload = client.attempt("HfApi().upload_file(path_or_fileobj=b'x', path_in_repo='x', repo_id=name)", name=name)
    assert "is not a project of this registry" in upload["trace"]


def test_the_calls_that_load_a_kernel(new_client, mirror, hub, name):
    files = {"build/torch-cpu/ops.bin": random_bytes(3000), "build/torch-cuda/ops.bin": b"other"}
    hub.add("kernels/" + name, {"README.md": b""}).commit(files, "v1")
    hub.organizations[name.split("/")[0]] = {"trustedKernelPublisher": True}
    code = """
        api, kernel = HfApi(), {"repo_id": name, "repo_type": "kernel"}
        assert api.get_organization_overview(name.split("/")[0]).trustedKernelPublisher
        [sha] = [ref.target_commit for ref in api.list_repo_refs(**kernel).branches if ref.name == "v1"]
        assert api.repo_info(**kernel, revision="v1").sha == sha
        variant = next(iter(api.list_repo_tree(**kernel, path_in_repo="build", revision=sha))).path
        result = api.snapshot_download(**kernel, revision=sha, allow_patterns=f"{variant}/*", cache_dir=cache)
    """
    assert contents(new_client(code, name=name)) == without(files, "build/torch-cuda")


def test_a_one_segment_name(client, mirror, hub, name):
    short = name.split("/")[0] + "-short"
    hub.renames[short] = hub.add(name, some_files()).name
    assert client.download(short, "config.json") == b"{}"


def test_best_moving_between_head_and_get(client, mirror, project):
    run = mirror.run(project)
    run.save(1, b"old", metrics={"val_loss": 2.0})
    code = """
        import unittest.mock, urllib.request
        from huggingface_hub import file_download
        def move_then_get(*arguments, get=file_download.http_get, **options):
            urllib.request.urlopen(urllib.request.Request(save_url, b"new", method="PUT")).close()
            return get(*arguments, **options)
        with unittest.mock.patch.object(file_download, "http_get", move_then_get):
            result = hf_hub_download(repo, "model.bin", revision="best", cache_dir=cache)
    """
    cache = scratch_dir("hf-cache")
    save_url = f"{run.url}/checkpoints/2/files/model.bin?m.val_loss=1"
    assert Path(client(code, repo=f"{project}/run", save_url=save_url, cache=cache)).read_bytes() == b"old"
    assert client.download(f"{project}/run", "model.bin", "best", cache=cache) == b"new"


def test_after_a_flipped_byte_a_retry_gets_the_right_file(client, mirror, hub, name):
    weights = random_bytes(12 * MIB)  # the clients keep what they have in pieces of 10 MiB
    repo = hub.add(name, {"model.bin": weights})
    fault = repo.fault("model.bin", flip_at=5, pause_at=11 * MIB)
    cache = scratch_dir("hf-cache")

    def resume_once_the_client_holds_the_bad_start():
        wait_until(lambda: any(path.stat().st_size >= 10 * MIB for path in cache.rglob("*.incomplete")))
        fault.resume.set()

    def download():
        return client.attempt("hf_hub_download(name, 'model.bin', cache_dir=cache)", name=name, cache=cache)

    first, _ = in_parallel(lambda work: work(), [download, resume_once_the_client_holds_the_bad_start])
    assert "raised" in first
    assert client.download(name, "model.bin", cache=cache) == weights


@pytest.fixture(scope="module")
def tiny(new_client):
    """Folders with a sharded model and its tokenizer, that model as torch weights, and a LoRA adapter for it."""
    code = """
        import peft, torch
        from tokenizers import Tokenizer, models, pre_tokenizers
        from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, PreTrainedTokenizerFast

        def logits(model):
            return model.eval()(torch.tensor([[1, 2]])).logits.flatten().tolist()

        config = LlamaConfig(vocab_size=8, hidden_size=16, intermediate_size=16, num_hidden_layers=2,
                             num_attention_heads=2)
        model = AutoModelForCausalLM.from_config(config)
        model.save_pretrained(f"{folder}/sharded", max_shard_size=4000)
        words = Tokenizer(models.WordLevel({"?": 0, "hello": 1, "world": 2}, unk_token="?"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(f"{folder}/sharded")
        model.config.save_pretrained(f"{folder}/torch")
        torch.save({"model": model.state_dict(), "step": 5}, f"{folder}/torch/ckpt.pt")
        result = {"base": logits(model)}

        model.name_or_path = "tiny/base"
        tuned = peft.get_peft_model(model, peft.LoraConfig(r=2, init_lora_weights=False, task_type="CAUSAL_LM"))
        tuned.save_pretrained(f"{folder}/lora", save_embedding_layers=False)
        result["lora"] = logits(tuned)
    """
    folder = scratch_dir("tiny")
    logits = new_client(code, folder=folder)
    assert len(list(folder.glob("sharded/*.safetensors"))) > 2
    assert logits["base"] != pytest.approx(logits["lora"], abs=1e-4)
    return folder, {name: pytest.approx(values, abs=1e-5) for name, values in logits.items()}


LOAD_MODEL = "result = logits(AutoModelForCausalLM.from_pretrained(repo, revision=revision, cache_dir=cache))"
LOAD_TOKENIZER = (
    "result = AutoTokenizer.from_pretrained(repo, revision=revision, cache_dir=cache).encode('hello world')"
)


def test_from_pretrained_on_a_run(new_client, mirror, tiny, project):
    folder, logits = tiny
    run = mirror.run(project)
    best = run.save_folder(100, folder / "sharded", metrics={"val_loss": 1.0}, tag="release")
    run.save(200, metrics={"val_loss": 2.0}, attempt="a")
    for revision in ("best", "100", "release", best["id"]):
        assert new_client(LOAD_MODEL, repo=f"{project}/run", revision=revision) == logits["base"]
    assert new_client(LOAD_TOKENIZER, repo=f"{project}/run", revision="best") == [1, 2]


def test_from_pretrained_on_a_run_with_torch_weights(new_client, mirror, tiny, project):
    folder, logits = tiny
    mirror.run(project).save_folder(5, folder / "torch")
    assert new_client(LOAD_MODEL, repo=f"{project}/run", revision="main") == logits["base"]


def test_a_lora_adapter_on_a_mirrored_base(new_client, mirror, hub, tiny, project):
    folder, logits = tiny
    hub.add("tiny/base", folder / "sharded")
    mirror.run(project).save_folder(1, folder / "lora", metrics={"val_loss": 1.0})
    code = "result = logits(peft.AutoPeftModelForCausalLM.from_pretrained(repo, revision='best'))"
    assert new_client(code, repo=f"{project}/run") == logits["lora"]
    assert mirror.run(project).get().ok()["parent"].startswith("hub:tiny/base@")


def test_a_mirrored_model_loads_with_upstream_hanging_after_a_restart(new_client, mirror, hub, tiny, name):
    folder, logits = tiny
    repo = hub.add(name, folder / "sharded")
    for _ in ("online", "hanging"):
        assert new_client(LOAD_MODEL, repo=name, revision="main") == logits["base"]
        assert new_client(LOAD_TOKENIZER, repo=name, revision="main") == [1, 2]
        settle(mirror, repo)
        hub.answering.clear()
        mirror.restart()


@pytest.fixture
def pushed(mirror, project):
    """A repo that does not exist yet, in a project that does."""
    mirror.patch(f"/v1/projects/{project}", json={}).ok()
    return Repo(mirror.run(project, "model"))


def float_weights(count, seed=0):
    """Like real weights, these compress only by byte planes."""
    choose = random.Random(seed)
    return build.safetensors({"w": build.floats(*(choose.gauss(0, 0.02) for _ in range(count)))})


def test_every_way_to_upload_reads_back_equal(client, pushed, mirror, tmp_path):
    files = {"model.safetensors": float_weights(80_001), "sub/zeros.dat": bytes(3 * MIB), "sub/empty": b""}
    files |= {"noise.dat": random_bytes(MIB + 1), "README.md": "# 模型".encode(), "dir/a": b"a", "dir/b": b"b"}
    code = """
        import io
        api = HfApi()
        assert api.create_repo(repo).repo_id == api.create_repo(repo, exist_ok=True).repo_id == repo
        first = api.upload_folder(repo_id=repo, folder_path=folder)
        api.create_tag(repo, tag="v1")
        api.create_branch(repo, branch="dev")
        api.upload_file(repo_id=repo, path_or_fileobj=io.BytesIO(bytes(9)), path_in_repo="opened", revision="dev")
        api.upload_file(repo_id=repo, path_or_fileobj=bytes(7), path_in_repo="bytes", parent_commit=first.oid)
        api.delete_file("noise.dat", repo)
        api.delete_folder("dir", repo)
        api.create_tag(repo, tag="gone")
        api.delete_tag(repo, tag="gone")
        refs = api.list_repo_refs(repo)
        result = [[ref.name for ref in refs.branches + refs.tags], len(api.list_repo_commits(repo))]
        result.append(snapshot_download(repo, revision="v1", cache_dir=cache))
    """
    log_start = len(mirror.log)
    refs, commits, snapshot = client(code, repo=pushed.id, folder=write_tree(tmp_path, files))
    assert (refs, commits) == (["main", "dev", "v1"], 5)
    assert {path: (Path(snapshot) / path).read_bytes() for path in files} == files
    assert pushed.files("dev") == {**files, "opened": bytes(9)}
    assert pushed.files() == {**without(files, "noise", "dir/"), "bytes": bytes(7)}
    assert ("/v1/xorbs/" in mirror.log[log_start:]) == ("torch" in client.prefix.name)


def test_hf_upload_and_a_large_folder_with_only_the_endpoint_and_a_token(client, make_server, tmp_path):
    team = Team(make_server("--auth", "on"))
    team.protect(team.zoo)
    files = {f"part{n:02}.dat": bytes([0, n]) * 50 for n in range(62)}
    token = team.member("write", team.zoo).headers["Authorization"].split()[1]
    env = {**client.env, "HF_ENDPOINT": team.server.url, "HF_TOKEN": token}
    repo = Repo(team.zoo)
    command = [client.prefix / "bin/hf", "upload", repo.id, write_tree(tmp_path, files), ".", "--revision", "dev"]
    subprocess.run(command, env=env, capture_output=True, check=True)
    code = "HfApi(endpoint=url, token=token).upload_large_folder(repo, folder, repo_type='model', num_workers=1)"
    client(code, url=team.server.url, token=token, repo=repo.id, folder=tmp_path)
    assert (repo.files("dev"), repo.files(), repo.run.checkpoint()["step"]) == (files, files, 1)


PUSH_AND_DIE = """
import os, sys
from huggingface_hub import HfApi, _upload_pipeline as pipeline
send = pipeline._send_commit
pipeline._send_commit = lambda **commit: (send(**commit), os.kill(os.getpid(), 9))
HfApi().upload_folder(repo_id=sys.argv[1], folder_path=sys.argv[2])
"""


def test_a_reader_never_sees_half_of_a_model_that_overwrites_another(new_client, pushed, tmp_path):
    def sharded(value):
        names = {f"w{n}": f"model-{n + 1:05}-of-00260.safetensors" for n in range(260)}
        files = {path: build.safetensors({name: build.floats(value)}) for name, path in names.items()}
        return {**files, "model.safetensors.index.json": json.dumps({"weight_map": names}).encode()}

    def digests(files):
        return frozenset(sha256(data) for data in files.values())

    def push(value):
        code = "HfApi().upload_folder(repo_id=repo, folder_path=folder)"
        new_client(code, repo=pushed.id, folder=write_tree(tmp_path, sharded(value)))

    def overwrite():
        try:
            command = [
                new_client.prefix / "bin/python",
                "-c",
                PUSH_AND_DIE,
                pushed.id,
                write_tree(tmp_path, sharded(2)),
            ]
            assert subprocess.run(command, env=new_client.env, capture_output=True, check=False).returncode == -9
            push(3)
        finally:
            done.set()

    def poll():
        while not done.wait(0.1):
            seen.add(frozenset(file["sha256"] for file in pushed.run.checkpoint("main")["files"]))

    done, seen = threading.Event(), set()
    push(1)
    in_parallel(lambda work: work(), [overwrite, poll])
    assert {digests(sharded(1))} <= seen <= {digests(sharded(1)), digests(sharded(3))}
    assert (pushed.files(), pushed.run.checkpoint()["step"]) == (sharded(3), 2)
    told = wait_until(lambda: events(pushed.run, "unfinished_push"))[0]["data"]
    assert digests(pushed.files(told["branch"])) < digests(sharded(2))


def test_push_to_hub_of_a_model_a_tokenizer_and_an_adapter(new_client, pushed, tiny):
    folder, logits = tiny
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    line = re.search(r"`(model\.push_to_hub\(.*?\))`", readme)[1].replace("zoo/chat", pushed.id)
    code = f"""
        model = AutoModelForCausalLM.from_pretrained(f"{{folder}}/sharded")
        {line}
        AutoTokenizer.from_pretrained(f"{{folder}}/sharded").push_to_hub(repo)
        tuned = peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(repo), f"{{folder}}/lora")
        tuned.peft_config["default"].base_model_name_or_path = repo
        tuned.push_to_hub(repo + "-lora")
        result = logits(peft.AutoPeftModelForCausalLM.from_pretrained(repo + "-lora"))
    """
    assert new_client(code, folder=folder, repo=pushed.id) == logits["lora"]
    assert new_client(LOAD_MODEL, repo=pushed.id, revision="1") == logits["base"]
    assert new_client(LOAD_TOKENIZER, repo=pushed.id, revision="main") == [1, 2]
    assert pushed.run.run(pushed.run.project, "model-lora").get().ok()["parent"] == f"{pushed.id}@{pushed.sha()}"


def test_a_trainer_pushes_its_saves(new_client, pushed, tiny, tmp_path):
    code = """
        from transformers import Trainer, TrainerCallback, TrainingArguments

        class Patient(TrainerCallback):
            def on_save(self, *arguments, **named):
                trainer._finish_current_push()

        args = TrainingArguments(out, max_steps=4, save_steps=2, use_cpu=True, report_to=[], learning_rate=0.1,
                                 push_to_hub=True, hub_model_id=repo, hub_strategy="checkpoint")
        model = AutoModelForCausalLM.from_pretrained(f"{folder}/sharded")
        trainer = Trainer(model, args, train_dataset=[{"input_ids": [1, 2], "labels": [1, 2]}] * 8, callbacks=[Patient])
        trainer.train()
        trainer.push_to_hub()
        result = logits(model)
    """
    trained = new_client(code, folder=tiny[0], out=tmp_path, repo=pushed.id)
    assert new_client(LOAD_MODEL, repo=pushed.id, revision="main") == pytest.approx(trained, abs=1e-5)
    assert [item["meta"]["found"].get("step") for item in pushed.run.items("checkpoints")] == [2, 2, 4, 4, 4]
    assert "last-checkpoint/optimizer.pt" in pushed.files()
