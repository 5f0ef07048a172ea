"""Releasing, and a team with tokens."""

from layouts.layout_tools import js, layers, st

from harness import unique_name


def locator(checkpoint):
    return "{project}/{run}@{id}".format(**checkpoint)


def link(checkpoint):
    """The checkpoint as a `source` shows it."""
    return {name: checkpoint[name] for name in ("project", "run", "id", "step")}


def release(run, source, force=None, **body):
    return run.post("releases", json={"from": locator(source), **body}, force=force)


def promote(run, step, source, **query):
    return run.put(f"checkpoints/{step}", json={"from": source["id"]}, **query)


def lineage(run, ref="latest"):
    return run.items(f"checkpoints/{ref}/lineage")


def project_of(run):
    return f"/v1/projects/{run.project}"


def purge(run):
    """Empties the trash of the run's project."""
    return run.post("/v1/admin/purge", project=run.project, before="2999-01-01T00:00:00Z").ok()


def adapter(base, **more):
    config = js(peft_type="LORA", base_model_name_or_path=base, **more)
    return {"adapter_config.json": config, "adapter_model.safetensors": st(layers())}


class Team:
    """A server that needs tokens. `train` and `zoo` are runs of two new projects, with the admin's token."""

    def __init__(self, server):
        self.server = server
        self.admin = server.admin
        self.train = self.admin.run(unique_name("secret"), "hush")
        self.zoo = self.admin.run(unique_name("zoo"), "chat")

    def member(self, role, *runs):
        """A client whose token covers the projects of these runs."""
        order = {"name": f"a-{role}", "role": role, "projects": [run.project for run in runs]}
        return self.server.with_token(self.admin.post("/v1/tokens", json=order).ok()["token"])

    def protect(self, run, *globs):
        run.patch(project_of(run), json={"protected_tags": globs}).ok()
