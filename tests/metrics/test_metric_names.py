"""The metrics of many runs, and the one rule for their direction."""


def log(run, *names):
    run.post("metrics", json={"step": 1, **dict.fromkeys(names, 1)}).ok()
    return run


def directions(client, **query):
    return {item["name"]: (item["mode"], item["mode_from"]) for item in client.items("/v1/metric-names", **query)}


def test_names_are_distinct_ordered_and_searched(server, project):
    log(server.run(project, "a"), "loss", "acc", "Val_Loss")
    log(server.run(project, "b"), "loss", "100%").save(1, metrics={"mmlu": 0.5})
    log(server.run(project, "trashed"), "gone").delete().ok()
    log(server.run(), "elsewhere")
    listed = [item["name"] for item in server.items("/v1/metric-names", project=project, limit=2)]
    assert listed == ["100%", "Val_Loss", "acc", "loss", "mmlu"]
    assert list(directions(server, project=project, q="LOSS", limit=1)) == ["Val_Loss", "loss"]
    assert list(directions(server, project=project, q="%")) == ["100%"]
    assert directions(server, project=f"{project}-absent") == {}


def test_the_name_decides_by_its_words(server, project):
    lower = ["loss", "eval/wer", "valLoss", "MSELoss", "FIDScore", "top1err", "step_time", "PPL", "kl.mean", "模型loss"]
    higher = ["mmlu", "lossless", "answer_f1", "confidence", "tokens_per_second", "timesteps", "BLEU"]
    assert directions(server, project=project, name=lower + higher + lower, limit=5) == {
        **dict.fromkeys(lower, ("min", "name")),
        **dict.fromkeys(higher, ("max", "name")),
    }
    server.get("/v1/metric-names", name="").fails(400)


def test_the_project_comes_before_the_last_updated_run(server, project):
    def direction():
        return directions(server, project=project, name="score")["score"]

    old, new = server.run(project, "old"), server.run(project, "new")
    old.patch(json={"best": {"metric": "score", "mode": "max"}}).ok()
    new.patch(json={"best": {"metric": "score", "mode": "min"}}).ok()
    server.patch(f"/v1/projects/{project}", json={"best": {"metric": "other", "mode": "min"}}).ok()
    assert direction() == ("min", "run")
    log(old, "score")
    assert direction() == ("max", "run")
    old.delete().ok()
    assert direction() == ("min", "run")
    server.patch(f"/v1/projects/{project}", json={"best": {"metric": "score", "mode": "max"}}).ok()
    assert direction() == ("max", "project")


def test_a_token_learns_nothing_from_other_projects(make_server):
    admin = make_server("--auth", "on").admin
    log(admin.run("mine-a"), "score", "a")
    log(admin.run("mine-b"), "score", "b")
    log(admin.run("secret"), "hidden").patch(json={"best": {"metric": "score", "mode": "min"}}).ok()
    admin.patch("/v1/projects/secret", json={"best": {"metric": "a", "mode": "min"}}).ok()
    order = {"name": "t", "role": "read", "projects": ["mine-*"]}
    reader = admin.with_token(admin.post("/v1/tokens", json=order).ok()["token"])
    assert directions(reader, limit=2) == dict.fromkeys(["a", "b", "score"], ("max", "name"))
    assert directions(admin, limit=2) == {
        "a": ("min", "project"),
        "b": ("max", "name"),
        "hidden": ("max", "name"),
        "score": ("min", "run"),
    }
    reader.get("/v1/metric-names", project="secret", name="a").fails(403)


def test_a_stated_mode_outranks_a_later_default(server, project):
    server.run(project, "a").patch(json={"best": {"metric": "acc", "mode": "max"}}).ok()
    server.run(project, "b").patch(json={"best": {"metric": "acc"}}).ok()
    assert server.items("/v1/metric-names", project=project, name="acc")[0]["mode"] == "max"
