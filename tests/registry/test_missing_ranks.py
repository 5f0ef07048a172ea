def test_a_draft_names_every_rank_that_it_waits_for(run):
    reply = run.post("checkpoints/1/commit", json={"rank": 7, "world_size": 4096}, attempt="a")
    missing = [rank for rank in range(4096) if rank != 7]
    assert reply.ok()["missing_ranks"] == missing
    assert run.checkpoint(1, state="draft")["missing_ranks"] == missing
    for state in ("draft", "all"):
        assert [item["missing_ranks"] for item in run.items("checkpoints", state=state)] == [missing]
