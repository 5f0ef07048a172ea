"""Kernel repos, and the overview that says whether their publisher is trusted."""

import pytest
from hub_support import cached, holder, hub_error

from harness import random_bytes

LIBRARY = "build/torch-cpu/ops.bin"


@pytest.fixture
def owner(hub, name):
    hub.organizations[owner := name.split("/")[0]] = {"trustedKernelPublisher": True}
    return owner


@pytest.fixture
def kernel(hub, name, owner):
    repo = hub.add("kernels/" + name, {"README.md": b"A kernel"})
    repo.commit({LIBRARY: random_bytes(3000), "build/torch-cpu/metadata.json": b"{}"}, "v1")
    return repo


def overview(client, owner):
    return client.get(f"/api/organizations/{owner}/overview")


def test_a_kernel_is_a_repo_of_its_own_kind(mirror, hub, kernel, name):
    model = hub.add(name, {LIBRARY: b"a model"})
    sha = kernel.refs["v1"]
    assert mirror.head(kernel.url(LIBRARY, "v1")).headers["Location"] == f"/kernels/{name}/resolve/{sha}/{LIBRARY}"
    assert mirror.get(kernel.url(LIBRARY, sha)).ok() == kernel.commits[sha][LIBRARY].content
    assert mirror.get(model.url(LIBRARY)).ok() == b"a model"
    info = mirror.get(f"/api/kernels/{name}/revision/v1").ok()
    assert (info["id"], info["sha"], len(info["siblings"])) == (name, sha, 2)
    assert cached(mirror, kernel)["type"] == "kernel"
    assert f"/api/kernels/{name}/tree/" in hub_error(mirror.get(kernel.url("absent")), 404, "EntryNotFound")
    mirror.post("/v1/mirror/pins", json={"repo": kernel.name, "type": "dataset"}).fails(400, "bad_request")


def test_a_pinned_kernel_loads_with_upstream_away(mirror, hub, kernel, name, owner):
    pin = mirror.post("/v1/mirror/pins", json={"repo": name, "type": "kernel", "revision": "v1"}, wait=1).ok(200)
    assert pin["repo"] == kernel.name
    hub.outage = (500, {})
    assert overview(mirror, owner).ok()["trustedKernelPublisher"] is True
    sha = {ref["name"]: ref["targetCommit"] for ref in mirror.get(kernel.api("/refs")).ok()["branches"]}["v1"]
    hub_error(mirror.head(kernel.url("kernel-status.toml", sha)), 404, "EntryNotFound")
    assert [item["path"] for item in mirror.get(kernel.api(f"/tree/{sha}/build")).ok()] == ["build/torch-cpu"]
    assert mirror.get(kernel.url(LIBRARY, sha)).ok() == kernel.commits[sha][LIBRARY].content


def test_trust_that_is_withdrawn_is_noticed(mirror, hub, owner):
    assert overview(mirror, owner).ok() == {"name": owner, "fullname": owner.title(), "trustedKernelPublisher": True}
    hub.organizations[owner] = {}
    assert "trustedKernelPublisher" not in overview(mirror, owner).ok()
    del hub.organizations[owner]
    assert "no organization" in hub_error(overview(mirror, owner), 404)
    hub.outage = (500, {})
    hub_error(overview(mirror, owner), 503)


def test_kernels_and_overviews_keep_to_the_rules_of_other_repos(make_server, hub, kernel, owner, project):
    flags = ["--auth", "on", "--hub-allow", f"kernels/{owner}/m*,denied/*,{project}/*", "--hub-deny", "denied/*"]
    server = make_server(*hub.flags, *flags, env={"HF_TOKEN": hub.token})
    writer = holder(server, "write")
    writer.run(project).save(1)
    hub.organizations.update({"denied": {}, "unlisted": {}, project: {}})
    for _ in range(2):
        assert "numModels" not in overview(writer, owner).ok()
    assert "--hub-deny" in hub_error(overview(writer, "denied"), 403, "RepoNotFound")
    assert "--hub-allow" in hub_error(overview(writer, "unlisted"), 403, "RepoNotFound")
    for name in (project, "a%2Fb", "datasets%2Fa", "%2e%2e"):
        hub_error(overview(writer, name), 404)
    assert len(hub.asked(f"/organizations/{owner}/")) == 1
    assert not hub.asked("denied") + hub.asked("unlisted") + hub.asked(project)

    writer.get(kernel.url(LIBRARY, "v1")).ok()
    assert "mirror holds" in writer.run(owner).upload(1, b"ours").fails(403, "forbidden")["message"]
    kernel.gated = True
    hub_error(writer.get(kernel.url("build/torch-cpu/metadata.json", "v1")), 403, "GatedRepo")
