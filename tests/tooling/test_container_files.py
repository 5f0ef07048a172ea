"""docker/, as far as it can be checked without a Docker engine."""

import json
import re
import shutil
import subprocess

import pytest

from harness import clean_env, conda_env, free_port, random_bytes
from harness.support import ROOT, spawn

pytestmark = pytest.mark.once

DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "docker", tmp_path / "docker", ignore=shutil.ignore_patterns(".env"))


def make_secrets(folder):
    subprocess.run([folder / "make-secrets"], capture_output=True, check=True)
    return dict(line.split("=") for line in (folder / ".env").read_text().split())


def compose_config(folder):
    program = next(path for path in conda_env("compose").rglob("docker-compose") if path.is_file())
    command = [program, "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True, check=False)


def test_the_image_is_not_root_has_a_health_check_and_no_compiler():
    final = DOCKERFILE.rpartition("\nFROM ")[2]
    assert re.search(r"^USER [1-9]\d*:[1-9]\d*$", final, re.M)
    assert re.search(r"^HEALTHCHECK .*\n?.*/healthz", final, re.M)
    assert re.findall(r"^COPY (\S+)", final, re.M) == ["--from=build"]
    # Under a shell, SIGTERM would not reach the server.
    assert json.loads(re.search(r"^ENTRYPOINT (.*)", final, re.M)[1]) == ["ckptd"]


def test_the_build_context_has_what_is_copied_and_no_secrets():
    ignored = (ROOT / ".dockerignore").read_text().split()
    assert {"docker/.env", "data", ".git"} <= set(ignored)
    for source in re.findall(r"^COPY ([^-]\S*)", DOCKERFILE, re.M):
        assert (ROOT / source).exists()
        assert source.partition("/")[0] not in ignored


def test_secrets_are_private_random_and_made_once(folder):
    first = make_secrets(folder)
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600
    assert make_secrets(folder) == first
    (folder / ".env").unlink()
    assert not set(first.values()) & set(make_secrets(folder).values())


def test_compose_has_no_default_secrets_and_publishes_only_ckptd(folder):
    refused = compose_config(folder)
    assert refused.returncode != 0
    assert "make-secrets" in refused.stderr

    secrets = make_secrets(folder)
    result = compose_config(folder)
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]
    for service in services.values():
        for name, value in service["environment"].items():
            assert not re.search("PASSWORD|SECRET|TOKEN", name) or value in ("", *secrets.values())
    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert ports == [("ckptd", "127.0.0.1")]


def test_the_services_work_together_as_plain_processes(folder, make_server, postgres):
    """Only the addresses and Garage's folder differ from compose.yaml."""
    make_secrets(folder)
    env = {name: each["environment"] for name, each in json.loads(compose_config(folder).stdout)["services"].items()}
    ports = {str(port): free_port() for port in (3900, 3901, 3903)}

    def local(text):
        text = re.sub(r"(?:s3|[\d.]+):(390\d)\b", lambda found: f"127.0.0.1:{ports[found[1]]}", text)
        return text.replace("/var/lib/garage", str(folder))

    env = {service: {name: local(value) for name, value in each.items()} for service, each in env.items()}
    config = folder / "garage.toml"
    config.write_text(local(config.read_text()))
    garage = spawn([conda_env("s3") / "bin/garage", "-c", config, "server"], env=clean_env(**env["s3"]))
    try:
        for _ in range(2):
            subprocess.run(["bash", folder / "setup-garage"], env=clean_env(**env["s3-setup"]), check=True)
        server = make_server(env={**env["ckptd"], "CKPTD_DATABASE": postgres.create_database()}, store="disk")
        data = random_bytes(20 << 20)
        run = server.run()
        run.save(1, data)
        server.stop()
        shutil.rmtree(server.data / "cache")
        server.start()
        assert run.load() == data
        assert not (server.data / "blobs").exists()
        server.stop()
    finally:
        garage.kill()
        garage.wait()
