from harness import random_bytes, wait_until


def test_a_pin_shows_progress_inside_a_file(mirror, hub, name):
    repo = hub.add(name, {"model.bin": random_bytes(1 << 20), "config.json": b"{}"})
    fault = repo.fault("model.bin", pause_at=1000)
    whole, small = (
        mirror.post("/v1/mirror/pins", json={"repo": name, "include": include}).ok()["id"]
        for include in ([], ["config.json"])
    )

    def progress(pin):
        shown = mirror.get(f"/v1/mirror/pins/{pin}").ok()
        return shown["cached_size"], shown["received_size"]

    wait_until(lambda: progress(whole) == (2, 1000), "the first bytes")
    assert progress(small) == (2, 0)
    assert [pin["received_size"] for pin in mirror.get("/v1/mirror").ok()["pins"]] == [1000, 0]
    fault.resume.set()
    wait_until(lambda: progress(whole) == (2 + (1 << 20), 0), "the whole file")
