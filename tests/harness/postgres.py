"""A throwaway PostgreSQL cluster on loopback."""

import contextlib
import functools
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg2

from harness.support import PATIENCE_S, POSTGRES_BIN, free_port, scratch_dir, spawn, unique_name, wait_until

USER = "ckptd"
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "max_connections": "300",
    "shared_buffers": "64MB",
}


@functools.cache
def program(name):
    """The path of one of PostgreSQL's programs, which Debian keeps off PATH."""
    if POSTGRES_BIN:
        return Path(POSTGRES_BIN, name)
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    found = installed[-1] if installed else shutil.which(name)
    assert found, f"PostgreSQL's {name} is not installed; `make test` installs it"
    return found


def query(url, statement, *parameters):
    """Runs one statement, with %s for each parameter, and returns its rows as tuples."""
    with contextlib.closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description is not None else []


class Postgres:
    def __init__(self, standby_of=None, in_memory=False):
        self.folder = scratch_dir("postgres", in_memory)
        self.port = free_port()
        self.process = None
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        if self._account:
            os.chown(self.folder, self._account.pw_uid, self._account.pw_gid)
        if standby_of:
            maker = ["pg_basebackup", "--dbname", standby_of.url(), "--write-recovery-conf", "--checkpoint=fast"]
        else:
            maker = ["initdb", "-U", USER, "-E", "UTF8", "--locale=C", "--auth=trust"]
        assert self._spawn(*maker, "--no-sync").wait() == 0, self.log
        self.start()
        # Copying files takes half the time of the default since version 15, and was the only way before.
        self._strategy = "STRATEGY FILE_COPY" if float((self.folder / "data/PG_VERSION").read_text()) >= 15 else ""

    def _spawn(self, name, *arguments):
        with (self.folder / "log").open("ab") as log:
            return spawn(
                [program(name), "-D", self.folder / "data", *arguments],
                account=self._account,
                death_signal="QUIT",
                cwd=self.folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def url(self, database="postgres"):
        return f"postgresql://{USER}@127.0.0.1:{self.port}/{database}"

    def _answers(self):
        assert self.process.poll() is None, self.log
        try:
            return query(self.url(), "SELECT 1")
        except psycopg2.OperationalError:
            return False

    def start(self):
        settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
        self.process = self._spawn("postgres", "-p", self.port, *settings)
        wait_until(self._answers, "PostgreSQL to start")

    def stop(self, crash=False):
        """Cuts every connection. After a `crash`, the next start replays the log."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait(PATIENCE_S)

    def create_database(self, copy_of=None):
        """Returns the URL of a new database: empty, or a copy of the one at another URL, which must be idle."""
        name = unique_name("db")
        template = copy_of.rpartition("/")[2] if copy_of else "template0"
        query(self.url(), f'CREATE DATABASE "{name}" TEMPLATE "{template}" {self._strategy}')
        return self.url(name)

    def promote(self):
        assert query(self.url(), "SELECT pg_promote(wait_seconds => %s)", PATIENCE_S) == [(True,)]

    def drop_database(self, url):
        query(self.url(), f'DROP DATABASE IF EXISTS "{url.rpartition("/")[2]}" WITH (FORCE)')

    @contextlib.contextmanager
    def outage(self, url):
        """Cuts the connections to one database and refuses new ones, leaving the cluster's other users alone."""
        name = url.rpartition("/")[2]
        query(self.url(), f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS false')
        try:
            cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
            wait_until(lambda: not query(self.url(), cut, name), "the database's connections to end")
            yield
        finally:
            query(self.url(), f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS true')
