"""What the real frameworks save is imported right, and is taken without a doubt when it comes as a tar."""

import io
import json
import tarfile

import pytest

ENVIRONMENTS = {
    "torch": ["trainer", "accelerate", "lightning", "dcp"],
    "frameworks-torch": ["diffusers", "timm", "bitsandbytes", "ultralytics", "sentence_transformers", "ray"],
    "frameworks-jax": ["orbax"],
    "frameworks-keras": ["keras"],
}

# These jobs write down what they chose their best by. The others leave only the scores.
RECORD_THEIR_BEST = {"trainer", "lightning", "timm", "ultralytics", "sentence_transformers"}

# Their logs count steps and their saves do not, so no point may become a score.
UNALIGNED = {"accelerate/epochs", "accelerate/automatic", "keras/checkpoint_manager"}

# Ray's columns that hold text, or that place a row.
NOT_CURVES = {"checkpoint_dir_name", "date", "done", "hostname", "node_ip", "should_checkpoint", "timestamp"}
NOT_CURVES |= {"training_iteration", "trial_id"}

pytestmark = pytest.mark.timeout(1800)  # The first test of an environment creates it.


@pytest.fixture(
    params=[
        pytest.param((job, name), id=job, marks=pytest.mark.once if name == "torch" else pytest.mark.slow)
        for name, jobs in ENVIRONMENTS.items()
        for job in jobs
    ]
)
def variants(request, saves_of):
    """Each variant of a job, as (job, name, folder, what is expected of it)."""
    job, environment = request.param
    out = saves_of(job, environment)
    return [(job, name, out / name, each) for name, each in json.loads((out / "expected.json").read_text()).items()]


def check_saves(report, expected):
    rows = {row["name"].removesuffix(".index"): row for row in report["items"]}
    assert set(rows) == set(expected["saves"])
    for path, step in expected["saves"].items():
        if path == "." and rows[path]["result"] == "no_step":  # A finished pipeline records no step.
            continue
        assert rows[path]["result"] in ("saved", "copy"), rows[path]
        assert (rows[path]["step"], rows[path]["doubts"]) == (step, [])


def check_best(job, run, expected):
    if expected["best"] is None:
        return
    if job in RECORD_THEIR_BEST:
        if run.name != "weights_only":  # Lightning then saves no callback's state, and the default rule applies.
            assert run.get().ok()["best"]["mode"] == expected["mode"]
        assert run.checkpoint("best")["step"] == expected["best"]
    best = run.checkpoint("best", metric=expected["metric"], mode=expected["mode"])
    assert best["step"] == expected["best"]
    assert best["metrics"][expected["metric"]] in (0.25, 0.75, 75)


def check_curves(label, run, expected):
    curves = {item["name"] for item in run.items("metrics")}
    prefixes = ["by_step/"] if label in UNALIGNED else ["", "train/", "validation/"]
    for name in set(expected["curves"]) - NOT_CURVES:
        assert any(prefix + name in curves for prefix in prefixes), (name, curves)
    if label in UNALIGNED:
        assert all(name.startswith("by_step/") for name in curves)


def test_import(ckpt, server, project, variants):
    for job, name, folder, expected in variants:
        print("variant", name)
        arguments = ["import", folder, f"{project}/{name}"]
        if set(expected["saves"].values()) == {None}:
            assert "ckpt push" in ckpt.fails(4, *arguments)
            continue
        if (job, name) == ("lightning", "defaults"):
            assert "version_0, lightning_logs/version_1" in ckpt.fails(4, *arguments)
            arguments.append("--each-run")
        plan = ckpt.json(*arguments, "--dry-run")
        report = ckpt.json(*arguments)
        check_saves(report, expected)
        assert [row["step"] for row in plan["items"]] == [row["step"] for row in report["items"]]
        runs = [server.run(*each["run"].split("/")) for each in report["runs"]]
        assert runs[-1].checkpoint()["step"] == max(expected["saves"].values())
        for run in runs:
            check_best(job, run, expected)
            check_curves(f"{job}/{name}", run, expected)

        def state(runs=runs):
            return [(run.get().ok(), *map(run.items, ["checkpoints", "events", "metrics"])) for run in runs]

        before = state()
        assert {row["result"] for row in ckpt.json(*arguments)["items"]} <= {"present", "copy", "no_step"}
        assert state() == before


def tar_of(folder, path, others):
    """A save is a folder less the other saves in it, a file, or the files that start with its path."""
    save = folder / path
    files = save.rglob("*") if save.is_dir() else [save] if save.exists() else folder.glob(f"{path}.*")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for file in files:
            if file.is_file() and not any(file.is_relative_to(folder / other) for other in others):
                tar.add(file, file.relative_to(save if save.is_dir() else save.parent))
    return archive.getvalue()


def test_each_save_as_a_tar(server, project, variants):
    for _, name, folder, expected in variants:
        # The finished model rightly holds less than the saves before it, and a copy may too, so each has its own run.
        paths = sorted(expected["saves"], key=lambda path: expected["saves"][path] or 0)
        for index, path in enumerate(paths):
            is_apart = path == "." or "best" in path or "last" in path or expected["saves"][path] is None
            run = server.run(project, f"{name}-{index}" if is_apart else name)
            others = set(paths) - {".", path}
            saved = run.put(f"checkpoints/{index}/tar", tar_of(folder, path, others)).ok(201)
            assert (saved["doubts"], saved["health"]) == ([], "ok"), (name, path)
