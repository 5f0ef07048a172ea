"""The doubts and `meta.found` are as /openapi.json describes them, and the page's examples run."""

from manual import hold, table
from reader import Reader

PAGE = "reference/formats.md"


def test_doubts_and_found(server):
    schemas = server.get("/openapi.json").ok()["components"]["schemas"]
    codes = schemas["DoubtCode"]
    rows = [[f"`{code}`", codes["x-enumDescriptions"][code]] for code in codes["enum"]]
    hold(PAGE, "doubts", table(["Code", "Means"], rows))
    rows = [[f"`{name}`", member["description"]] for name, member in schemas["Found"]["properties"].items()]
    hold(PAGE, "found", table(["Member", "Holds"], rows))


def test_the_examples(make_server, tmp_path):
    server = make_server()
    Reader(server.url, tmp_path).follow(f"docs/{PAGE}")
    run = server.run("tinylm", "inspected")
    assert [doubt["code"] for doubt in run.checkpoint(30)["doubts"]] == ["no_weights", "shrunk"]
    assert (tmp_path / "weights.safetensors").read_bytes() == run.get("checkpoints/20/weights.safetensors").body
