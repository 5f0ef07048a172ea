"""ckptd and its peers, each with its data in a given folder and the curl arguments that store and fetch a file."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from harness import BUILD, clean_env, conda_env, free_port, wait_until
from harness.client import Client
from harness.postgres import query
from harness.s3 import BUCKET, Minio
from harness.support import spawn

HOST = "127.0.0.1"


def _family(pid):
    """The process and its descendants."""
    children = [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in _read(path).split()]
    return [pid] + [member for child in children for member in _family(child)]


def _read(path):
    try:
        return Path(path).read_text()
    except OSError:  # the process or thread has just ended
        return ""


def _kibibytes(pids, file, field):
    return sum(
        int(value) for pid in pids for value in re.findall(rf"^{field}:\s+(\d+)", _read(f"/proc/{pid}/{file}"), re.M)
    )


def _cpu_seconds(pids):
    """By each process's own clock, which is finer than the ticks in /proc."""
    seconds = 0.0
    for pid in pids:
        with contextlib.suppress(OSError):  # it has just ended
            seconds += time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid makes it
    return seconds


def _system_program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise SystemExit(f"{name} is not installed; `make bench` installs it")
    return found


class Server(Client):
    name = ""
    verifies = False  # checks an upload against its SHA-256
    process: subprocess.Popen

    def __init__(self, folder):
        self.port = free_port()
        super().__init__(f"http://{HOST}:{self.port}")
        self.folder = folder
        folder.mkdir()

    def launch(self, *command, **env):
        with (self.folder / "log").open("ab") as log:
            self.process = spawn(
                command,
                env=clean_env(HOME=self.folder, **env),
                death_signal="TERM",
                cwd=self.folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        wait_until(self._listens, f"{self.name} to listen", timeout=3600)

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def pids(self):
        return _family(self.process.pid)

    def peak_bytes(self):
        return _kibibytes(self.pids(), "status", "VmHWM") * 1024

    def cpu_seconds(self):
        return _cpu_seconds(self.pids())

    def put_arguments(self, payload):
        """Whatever has to be asked first is asked here, outside the timing."""
        return ["-T", payload.path, *self.get_arguments(payload)]

    def get_arguments(self, payload):
        raise NotImplementedError

    def before_download(self, payloads):
        """Runs between the timed upload and the timed download."""

    def forget(self, payloads):
        """Frees their space."""
        for payload in payloads:
            (self.folder / "files" / payload.name).unlink()


class Ckptd(Server):
    """The release build, with its own PostgreSQL and default settings, except that deleted bytes can go at once."""

    name = "ckptd"
    verifies = True

    def __init__(self, folder, *flags, project="bench", **env):
        super().__init__(folder)
        self.project = project
        no_grace = ["--trash-ttl", "0s", "--draft-ttl", "0s"]
        self.launch(BUILD / "ckptd", "serve", "--listen", f"{HOST}:{self.port}", *no_grace, *flags, **env)

    def pids(self):
        return [self.process.pid]

    def database_bytes(self):
        """Proportional, since PostgreSQL's processes share most of their memory."""
        return _kibibytes(_family(self.process.pid)[1:], "smaps_rollup", "Pss") * 1024

    def cpu_seconds_with_database(self):
        return _cpu_seconds(_family(self.process.pid))

    @property
    def database(self):
        return f"host={self.folder}/data/postgres user=ckptd dbname=postgres"

    def another_server(self, folder, *flags):
        """On the same database and store."""
        data = folder.with_suffix(".data")
        data.mkdir()
        (data / "blobs").symlink_to(self.folder / "data/blobs")
        return Ckptd(folder, "--data", data, "--database", self.database, *flags, project=self.project)

    def sql(self, statement, *parameters):
        return query(self.database, statement, *parameters)

    def wal_bytes(self):
        return int(self.sql("SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0])

    def run_path(self, payload):
        return f"/v1/runs/{self.project}/{payload.path.stem}"

    def put_arguments(self, payload):
        target = f"{self.run_path(payload)}/checkpoints/1/files/{payload.path.name}?sha256={payload.digest}"
        return ["-T", payload.path, self.url + target]

    def get_arguments(self, payload):
        return [f"{self.url}{self.run_path(payload)}/checkpoints/latest/file"]

    def before_download(self, payloads):
        for payload in payloads:
            found = self.get(f"/v1/uploads/{self.project}/{payload.digest}").ok()
            assert payload.name.endswith(".raw") or found["format"] in ("safetensors", "torch"), found

    def forget(self, payloads):
        for payload in payloads:
            self.delete(self.run_path(payload)).ok()
        self.post("/v1/admin/gc", wait=1).ok()


class CkptdOnS3(Ckptd):
    """Downloads find nothing in the local cache."""

    name = "ckptd through MinIO"

    def __init__(self, folder):
        self.store = MinioStore(folder.with_name(f"{folder.name}-store"))
        s3 = self.store.s3
        flags = ["--store", f"s3://{BUCKET}/registry", "--s3-endpoint", s3.endpoint, "--s3-region", s3.region]
        super().__init__(folder, *flags, AWS_ACCESS_KEY_ID=s3.access_key, AWS_SECRET_ACCESS_KEY=s3.secret_key)

    def before_download(self, payloads):
        super().before_download(payloads)
        for path in [path for path in (self.folder / "data" / "cache").rglob("*") if path.is_file()]:
            path.unlink()

    def stop(self):
        super().stop()
        self.store.stop()


class CkptdWithoutLanes(Ckptd):
    name = "ckptd, no lanes"

    def __init__(self, folder):
        super().__init__(folder, CKPTD_SHA256="openssl")


class CkptdMirror(Ckptd):
    """Serves what it has fetched from another ckptd, which plays the Hub. Only its downloads mean anything."""

    name = "ckptd, mirror hit"

    def __init__(self, folder):
        self.upstream = Ckptd(folder.with_name(f"{folder.name}-upstream"), project="hub")
        super().__init__(folder, "--hub-upstream", self.upstream.url)

    def put_arguments(self, payload):
        return self.upstream.put_arguments(payload)

    def get_arguments(self, payload):
        return ["-L", f"{self.url}/hub/{payload.path.stem}/resolve/main/{payload.name}"]

    def before_download(self, payloads):
        for payload in payloads:
            subprocess.run(
                ["curl", "-qfsS", "-o", os.devnull, *self.get_arguments(payload)], env=clean_env(), check=True
            )
        self.upstream.forget(payloads)

    def forget(self, payloads):
        for payload in payloads:
            self.delete(f"/v1/mirror/repos/hub/{payload.path.stem}").ok()
        self.post("/v1/admin/gc", wait=1).ok()

    def stop(self):
        super().stop()
        self.upstream.stop()


class Nginx(Server):
    """WebDAV and sendfile, with no hashing and no sync: the transport's limit."""

    name = "nginx"

    def __init__(self, folder):
        super().__init__(folder)
        temporary = "".join(
            f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (folder / "files").mkdir()
        (folder / "nginx.conf").write_text(f"""
            {"user root;" if os.geteuid() == 0 else ""}
            daemon off; worker_processes auto; pid {folder}/pid; events {{}}
            http {{
                access_log off; sendfile on; client_max_body_size 0; client_body_buffer_size 256k; {temporary}
                server {{ listen {HOST}:{self.port} reuseport; root {folder}/files; dav_methods PUT; }}
            }}
        """)
        self.launch(_system_program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf")

    def get_arguments(self, payload):
        return [f"{self.url}/{payload.name}"]


class DockerRegistry(Server):
    name = "docker-registry"
    verifies = True

    def __init__(self, folder):
        super().__init__(folder)
        (folder / "config.yml").write_text(
            "version: 0.1\n"
            "log: {level: error, accesslog: {disabled: true}}\n"
            f"storage: {{filesystem: {{rootdirectory: {folder}/files}}}}\n"
            f"http: {{addr: '{HOST}:{self.port}', secret: bench}}\n"
        )
        self.launch(_system_program("docker-registry"), "serve", folder / "config.yml", OTEL_TRACES_EXPORTER="none")

    def put_arguments(self, payload):
        location = self.post("/v2/bench/blobs/uploads/").headers["Location"]
        return ["-T", payload.path, f"{location}&digest=sha256:{payload.digest}"]

    def get_arguments(self, payload):
        return [f"{self.url}/v2/bench/blobs/sha256:{payload.digest}"]

    def forget(self, payloads):
        shutil.rmtree(self.folder / "files" / "docker")


class MinioPeer(Server):
    """With --no-compat, which spares it an MD5 of every upload."""

    name = "MinIO"
    verifies = True

    def __init__(self, folder):
        super().__init__(folder)
        self.s3 = Minio(folder, ["--no-compat"])
        assert self.s3.process
        self.process = self.s3.process

    def _signed(self, method, payload, digest):
        path = f"/{BUCKET}/{payload.name}"
        headers = self.s3.signed_headers(method, path, {}, digest)
        return [*(f"-H{name}: {value}" for name, value in headers.items()), self.s3.endpoint + path]

    def put_arguments(self, payload):
        return [
            "-T",
            payload.path,
            *self._signed("PUT", payload, payload.digest if self.verifies else "UNSIGNED-PAYLOAD"),
        ]

    def get_arguments(self, payload):
        return self._signed("GET", payload, "UNSIGNED-PAYLOAD")

    def forget(self, payloads):
        for payload in payloads:
            self.s3.request("DELETE", payload.name).ok()


class MinioStore(MinioPeer):
    """MinIO at its own best: not asked to check a digest."""

    name = "MinIO alone"
    verifies = False


class Mlflow(Server):
    name = "MLflow"

    def __init__(self, folder):
        super().__init__(folder)
        programs = conda_env("mlflow") / "bin"
        self.launch(
            *(programs / "mlflow", "server", "--host", HOST, "--port", self.port, "--artifacts-only"),
            *("--artifacts-destination", folder / "files", "--gunicorn-opts", "--timeout 600"),
            PATH=f"{programs}:{os.environ['PATH']}",
            MLFLOW_DISABLE_TELEMETRY="true",
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
            DO_NOT_TRACK="true",
        )

    def get_arguments(self, payload):
        return [f"{self.url}/api/2.0/mlflow-artifacts/artifacts/{payload.name}"]

    def stop(self):
        for pid in self.pids():  # the launcher does not pass the signal on to gunicorn
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        self.process.wait()
