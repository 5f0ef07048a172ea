"""Reading statistics and the event log, and recording events behind the server's back."""

import json

from harness.support import PATIENCE_S

# Longer than any test waits, so that only a wake-up can end such a request in time.
LONG_WAIT_S = 10 * PATIENCE_S
INSERT_EVENT = "INSERT INTO events (project, run, actor, action, detail, data) VALUES (%s, %s, 'ckptd', %s, %s, %s)"


def now(client):
    return client.get("/v1/events", after="now").ok()["next"]


def feed(client, after=None, **query):
    """Every event after that place, over all pages."""
    events = []
    while (page := client.get("/v1/events", after=after, **query).ok())["items"]:
        events += page["items"]
        after = page["next"]
    return events


def record(server, project, action, detail="Something happened.", run="run", **data):
    server.sql(INSERT_EVENT, project, run, action, detail, json.dumps(data))


def issue(admin, role, *projects):
    """A new token's id, and a client that has it."""
    token = admin.post("/v1/tokens", json={"name": role, "role": role, "projects": list(projects or "*")}).ok()
    return token["id"], admin.with_token(token["token"])
