from harness import sha256


def test_every_damaged_file_is_listed(make_server):
    server = make_server("--auth", "on")
    admin = server.admin
    run, gone = admin.run("p", "run"), admin.run("q", "gone")
    assert admin.get("/v1/admin/damage").ok() == {"items": [], "next": None, "count": 0}
    both = run.save_files(0, {"a": b"shared", "b": b"shared", "sound": b"sound"})
    for step in range(1, 12):
        run.save(step, b"shared")
    run.save(12, b"shared", attempt="a", files=2)
    run.delete("checkpoints/11").ok()
    gone.save(1, b"shared")
    gone.delete().ok()
    server.corrupt_blob(b"shared")
    admin.post("/v1/admin/scrub", wait=1).ok()

    items = admin.items("/v1/admin/damage", limit=1)
    assert [item["state"] for item in items] == ["complete"] * 12 + ["trashed", "draft", "trashed"]
    assert [(item["id"], item["path"]) for item in items[:2]] == [(both["id"], "a"), (both["id"], "b")]
    assert {(item["sha256"], item["size"]) for item in items} == {(sha256(b"shared"), 6)}
    assert admin.get("/v1/admin/damage", limit=1).ok()["count"] == 15

    for order in ({"role": "admin", "projects": ["p"]}, {"role": "write"}):
        token = admin.post("/v1/tokens", json={"name": order["role"], **order}).ok()["token"]
        server.with_token(token).get("/v1/admin/damage").fails(403)
    run.save(13, b"shared")
    assert admin.items("/v1/admin/damage") == []
