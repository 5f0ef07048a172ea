"""A pin from before holders were recorded may still be removed by any token that may write."""

from pathlib import Path

import stored_registry
from stored_registry import FLAGS

FOLDER = Path(__file__).parent / "registries" / "0.1.0"
OLD_PIN = """INSERT INTO public.mirror_pins (commit_id, revision, include, selection, created_by)
             SELECT id, 'main', '{}', sha256('{}'), 'old' FROM public.mirror_commits"""


def test_an_old_pin_is_kept_and_is_anybodys(make_server):
    server = make_server(*FLAGS, store="disk", start=False)
    token, _ = stored_registry.load(FOLDER, server)
    stored_registry.query(server.database, OLD_PIN)
    server.command("adopt")
    admin = server.start().with_token(token)
    [pin] = admin.items("/v1/mirror/pins")
    assert (pin["repo"], pin["holders"]) == ("org/model", ["old"])

    made = admin.post("/v1/tokens", json={"name": "stranger", "role": "write", "projects": ["elsewhere"]}).ok()
    server.with_token(made["token"]).delete(f"/v1/mirror/pins/{pin['id']}").ok(204)
    assert admin.items("/v1/mirror/pins") == []
