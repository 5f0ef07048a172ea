import pytest

from harness import in_parallel


@pytest.mark.concurrent
def test_admins_who_protect_at_once_lose_no_tag(ckpt, run):
    run.save(1)
    tags = [f"tag{n}" for n in range(8)]
    in_parallel(lambda tag: ckpt("protect", run.project, tag), tags)
    assert sorted(ckpt.json("protect", run.project)) == tags
