"""Makes servers, and clears up after them."""

import contextlib
import functools

from harness.postgres import query
from harness.server import Server
from harness.stores import DiskStore, S3Store
from harness.support import STORE_KIND


@functools.cache
def _template(postgres):
    server = Server([], None, postgres.create_database(), None)
    server.command("serve", "--listen", "127.0.0.1:0", failpoints={"init.before_marker": "kill"}, check=False)
    assert server.sql("DELETE FROM registry RETURNING true")
    server.dispose()
    return server.database


def _migrated_database(postgres):
    """A new one that has the schema and nothing else. Copying it takes far less time than migrating."""
    database = postgres.create_database(copy_of=_template(postgres))
    query(database, "UPDATE chores SET finished_at = now()")
    return database


class ServerFactory:
    def __init__(self, request):
        self._request = request
        self._cleanup = contextlib.ExitStack()
        self.servers = []

    def __call__(self, *flags, env=None, failpoints=None, embedded=False, database=None, store=STORE_KIND, start=True):
        """A server with `flags`, by default on a new database and a new store.

        failpoints: {name: "kill", "fail", "fail@2" or a Gate}.
        embedded:   no --database, so it runs a cluster of its own (seconds, not milliseconds).
        database:   the URL of an existing database.
        store:      "disk", "s3" or another server's store.
        start:      if false, the new database is empty, without even the schema.
        """
        if not embedded and not database:
            postgres = self._request.getfixturevalue("postgres")
            database = _migrated_database(postgres) if start else postgres.create_database()
            self._cleanup.callback(postgres.drop_database, database)
        if store == "s3":
            store = S3Store(self._request.getfixturevalue("minio"))
        server = Server(flags, env, database, None if store == "disk" else store)
        if isinstance(store, DiskStore):
            server.data.mkdir()
            (server.data / "blobs").symlink_to(store.root)
        self.servers.append(server)
        self._cleanup.callback(server.dispose)
        return server.start(failpoints) if start else server

    def node(self, first, *flags, **options):
        """Another server of `first`'s registry: the same database and store, and a data folder of its own."""
        node = self(*flags, database=first.database, store=first.store, **options)
        first.nodes.append(node)
        node.nodes = first.nodes
        return node

    def close(self):
        self._cleanup.close()
