"""Where the keys for S3 come from, and how they are renewed. Every service here is a stand-in on loopback."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from harness import conda_env, random_bytes, sha256, wait_until
from harness.aws_roles import ROLE_ARN, AwsRoles, sts_error
from harness.receiver import Receiver
from harness.scripted_s3 import ScriptedS3
from harness.stores import S3Store
from harness.support import spawn
from harness.wire import Wire

pytestmark = pytest.mark.own_store

MIB = 1 << 20
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
CHAIN = ["environment", "sts", "credentials", "process", "config", "container", "instance"]
RENEWALS = "ckptd_s3_key_renewals_total"


class Machine:
    """A home folder and an environment, to which sources of keys are added."""

    def __init__(self, home, roles):
        self.home, self.roles = home, roles
        (home / ".aws").mkdir()
        self.env = {**NO_KEYS, "HOME": home, "AWS_CONFIG_FILE": None, "AWS_SHARED_CREDENTIALS_FILE": None}

    def write(self, name, text):
        (self.home / ".aws" / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def keys(self, source, between=" = "):
        names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
        issued = self.roles.issue(source)
        return "".join(f"{name}{between}{value}\n" for name, value in zip(names, issued.values(), strict=False))

    def process(self):
        """The setting for a program that prints new keys, and does so again after each further call."""
        (self.home / "new").write_text(json.dumps({"Version": 1, **self.roles.issue("process")}))
        (self.home / "new").rename(self.home / "the $keys")
        return f"credential_process = cat \"{self.home}\"/the\\ '$keys'\n"

    def add(self, *sources):
        config = ""
        for source in sources:
            if source == "environment":
                settings = (line.split(" = ") for line in self.keys(source).splitlines())
                self.env.update({name.upper(): value for name, value in settings})
            elif source == "credentials":
                self.write("credentials", "[default]\n" + self.keys(source))
            elif source in ("process", "config"):
                config += self.process() if source == "process" else self.keys(source)
                self.write("config", "[default]\n" + config)
            else:
                self.env.update(self.roles.env(source))
        return self


@pytest.fixture(scope="module")
def registry(make_module_server):
    """A stopped one. Its commands find their keys as the server does, and take less time."""
    s3 = ScriptedS3()
    server = make_module_server(store=S3Store(s3))
    server.stop()
    yield server
    s3.stop()


@pytest.fixture
def machine(registry, tmp_path):
    roles = AwsRoles(registry.store.s3)
    yield Machine(tmp_path, roles)
    roles.stop()


def source_used(registry, machine):
    """Returns the source whose keys S3 accepted, and the log."""
    registry.store.s3.signers.clear()
    log = registry.command("adopt", "--log-level", "debug", env=machine.env).stderr
    assert "hunter2" not in log
    [access_key] = set(registry.store.s3.signers)
    return access_key.partition("-")[0], log


def refusal(registry, machine):
    result = registry.command("adopt", "--log-level", "debug", env=machine.env, check=False)
    assert result.returncode > 0
    assert "hunter2" not in result.stderr
    return result.stderr


@pytest.fixture(scope="module")
def botocore():
    """A function from an environment to the source that botocore takes."""
    command = [conda_env("botocore") / "bin" / "python", Path(__file__).with_name("botocore_side.py")]
    with spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def source_in(env):
            print(json.dumps(env), file=process.stdin, flush=True)
            return process.stdout.readline().partition("-")[0]

        yield source_in


def assert_both_use(source, registry, machine, botocore):
    def distinct_requests():
        """A slow answer makes either client repeat itself."""
        requests, machine.roles.requests = machine.roles.requests, []
        return list(dict.fromkeys(json.dumps(request, sort_keys=True) for request in requests))

    ours = source_used(registry, machine)[0], distinct_requests()
    assert ours == (botocore(registry.environment(**machine.env)), distinct_requests())
    assert (ours[0], len(ours[1])) == (source, {"sts": 1, "container": 1, "instance": 3}.get(source, 0))


@pytest.mark.once
@pytest.mark.parametrize("first", CHAIN)
def test_the_first_source_wins_as_in_botocore(registry, machine, botocore, first):
    machine.add(*CHAIN[CHAIN.index(first) :]).env["AWS_ROLE_SESSION_NAME"] = "node=1@site"
    assert_both_use(first, registry, machine, botocore)


@pytest.mark.once
@pytest.mark.parametrize(
    ("source", "credentials", "config"),
    [
        ("config", "[default]\n{other}", '[job]\n{other}[profile "job"] # ours\n{config}[profile jobs]\n{other}'),
        ("config", "[profile job]\n{other}", "[profile  job]\n; a note\ns3 =\n  role_arn = x\n{with_colons}"),
        ("process", "[job]\n{process}", "[profile job]\ncredential_process = false\n"),
        ("process", "", "[profile job]\ncredential_process = cat\n  '{home}/the $keys'\n"),
        ("sts", "", "[profile job]\nrole_arn = {arn}\nweb_identity_token_file = {token}\nrole_session_name = me\n"),
        ("instance", "[default]\n{other}", "[profile job]\nregion = eu-west-1\n"),
    ],
)
def test_a_named_profile_is_read_as_in_botocore(registry, machine, botocore, source, credentials, config):
    parts = {"other": machine.keys("other"), "config": machine.keys("config"), "process": machine.process()}
    parts.update(with_colons=machine.keys("config", ": "), home=machine.home)
    parts.update(arn=ROLE_ARN, token=machine.roles.token_file)
    machine.write("credentials", credentials.format(**parts))
    machine.write("config", config.format(**parts))
    machine.add("instance").env.update(AWS_PROFILE="job", AWS_ENDPOINT_URL_STS=machine.roles.url)
    assert_both_use(source, registry, machine, botocore)


@pytest.mark.once
def test_a_containers_token_may_be_in_a_variable_as_in_botocore(registry, machine, botocore):
    machine.add("container").env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = None
    machine.env["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = machine.roles.token
    assert_both_use("container", registry, machine, botocore)


@pytest.mark.parametrize("config", ["[default]\nsso_role_name = x\n", "[default]\nrole_arn = x\n", "nonsense"])
def test_keys_in_the_credentials_file_work_whatever_the_config_file_has(registry, machine, config):
    machine.write("credentials", "\ufeff[default]\n" + machine.keys("credentials") + "  region = eu-west-1\n")
    machine.write("config", config)
    source, log = source_used(registry, machine)
    assert (source, "are used as they are" in log) == ("credentials", "role" in config)


def test_keys_that_a_web_identity_displaces_are_named(registry, machine):
    source, log = source_used(registry, machine.add("sts", "credentials"))
    assert (source, ".aws/credentials are not used" in log) == ("sts", True)
    assert machine.roles.requests[0][3]["RoleSessionName"].startswith("ckptd-")


@pytest.mark.parametrize(
    ("config", "env", "said"),
    [
        ("[default]\nrole_arn = x\nsource_profile = base", {}, "has role_arn, but ckptd does not assume"),
        ("[default]\nsso_session = s\nsso_account_id = 1", {}, "export-credentials --profile default"),
        ("[default]\nlogin_session = me", {}, "has login_session"),
        ("[job]\nregion = x", {"AWS_PROFILE": "job"}, "no [profile job] in"),
        ("[default]\naws_access_key_id = hunter2", {}, "secret key is missing"),
        ("[default]\r\n\r\naws_access_key_id hunter2", {}, "line 3 of"),
        ("aws_access_key_id = hunter2", {}, "line 1 of"),
        ("[default]".encode("utf-16"), {}, "is not UTF-8"),
        ("", {"AWS_SHARED_CREDENTIALS_FILE": "absent"}, "absent does not exist"),
        ("", {"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, "AWS_ROLE_ARN"),
        ("", {"AWS_WEB_IDENTITY_TOKEN_FILE": "absent", "AWS_ROLE_ARN": "x"}, "absent does not exist"),
        ("", {"AWS_METADATA_SERVICE_TIMEOUT": "soon"}, "whole number"),
        ("", {"AWS_EC2_METADATA_DISABLED": "True"}, "AWS_EC2_METADATA_DISABLED is true"),
        ("[default]\ncredential_process = echo 'hunter2", {}, "not closed"),
        ("[default]\rcredential_process =\r", {}, "is empty"),
        ("[default]\ncredential_process = ./absent hunter2", {}, "run ./absent: No such file"),
        ("[default]\ncredential_process = sh -c 'echo hunter2; echo hunter2 >&2; exit 3'", {}, "with status 3"),
        ("[default]\ncredential_process = yes hunter2", {}, "printed more than"),
        ("[default]\ncredential_process = echo hunter2", {}, "not a JSON object"),
        ("[default]\ncredential_process = echo '{\"Version\": 2}'", {}, '"Version": 1'),
        ('[default]\ncredential_process = echo \'{"Version": 1, "Expiration": 5}\'', {}, "not a time"),
    ],
)
def test_a_mistake_is_explained_and_never_ends_in_the_machines_role(registry, machine, config, env, said):
    machine.write("config", config)
    machine.add("instance").env.update(env)
    assert said in refusal(registry, machine)
    assert machine.roles.requests == []


@pytest.mark.parametrize(
    ("source", "answer", "said"),
    [
        ("sts", (403, sts_error("AccessDenied", "Not authorized")), "403 AccessDenied: Not authorized"),
        ("sts", (400, sts_error("ValidationError", "Value 'hunter2' at 'webIdentityToken'")), "ValidationError"),
        ("sts", (200, "<html>"), "no keys"),
        ("container", (500, "hunter2"), "status 500"),
        ("container", (200, '{"AccessKeyId": "a", "SecretAccessKey": "hunter2\\r\\nX: y"}'), "control character"),
        ("instance", (403, ""), "an IMDSv2 token got status 403"),
    ],
)
def test_a_service_that_refuses_is_named_and_no_other_is_asked(registry, machine, source, answer, said):
    machine.add("instance", source).roles.refusal = answer
    assert said in refusal(registry, machine)
    assert len({path for _, path, *_ in machine.roles.requests}) == 1


def test_a_containers_token_with_a_line_break_is_not_sent(registry, machine):
    machine.add("container").roles.token_file.write_text("hunter2\nX-Other: 1")
    assert "line break" in refusal(registry, machine)
    assert machine.roles.requests == []


@pytest.mark.parametrize("source", ["container", "instance"])
def test_the_machines_own_services_are_asked_past_a_proxy(registry, machine, source):
    with contextlib.closing(Receiver()) as proxy:  # it answers any GET or PUT with 501
        s3_by_name = registry.store.s3.endpoint.replace("127.0.0.1", "localhost")
        machine.add(source).env.update(http_proxy=f"http://127.0.0.1:{proxy.port}", no_proxy="localhost")
        machine.env["CKPTD_S3_ENDPOINT"] = s3_by_name
        assert source_used(registry, machine)[0] == source


@pytest.fixture
def serve(machine, make_server, registry):
    def start(source):
        flags = ("--log-level", "debug", "--s3-retry-for", "1m")
        return make_server(*flags, store=S3Store(registry.store.s3), env=machine.add(source).env)

    return start


@pytest.mark.concurrent
@pytest.mark.parametrize("source", ["sts", "process", "container", "instance"])
def test_an_upload_outlives_the_keys_that_it_began_with(machine, serve, source):
    server = serve(source)
    s3, run, data = server.store.s3, server.run(), random_bytes(10 * MIB)
    target = run.target("checkpoints/1/files/model.bin", sha256=sha256(data), files=1)
    with Wire(server) as wire:
        wire.start("PUT", target, f"Content-Length: {len(data)}").send(data[:-1])
        wait_until(lambda: any(parts for _, parts in list(s3.uploads.values())), "the first part")
        machine.roles.rotate_token()
        s3.expired.update(s3.issued)
        machine.process()
        wire.send(data[-1:]).reply().ok()
    assert sha256(server.store.read(server.blob_key(data))) == sha256(data)
    assert server.stat(RENEWALS) >= 1
    assert "hunter2" not in server.log


@pytest.mark.concurrent
def test_keys_are_renewed_ahead_and_kept_while_their_source_fails(machine, serve):
    roles = machine.roles
    roles.lifetime_s = 0
    server = serve("instance")
    s3, run = server.store.s3, server.run()
    wait_until(lambda: server.stat(RENEWALS), "a renewal that no refusal has prompted")

    roles.refusal = (503, "")
    wait_until(lambda: server.stat("ckptd_s3_key_renewal_failures_total"), "a failure")
    run.save(1)
    assert "keeping the S3 credentials in use" in server.log

    roles.answering.clear()
    asked = len(roles.requests)
    wait_until(lambda: len(roles.requests) > asked, "a request that is held")
    run.save(2)
    old_keys, renewals = set(s3.issued), server.stat(RENEWALS)
    roles.refusal, roles.lifetime_s = None, 3600
    roles.answering.set()
    wait_until(lambda: server.stat(RENEWALS) > renewals, "new keys")
    run.save(3)
    assert set(s3.signers) & (set(s3.issued) - old_keys)


@pytest.mark.concurrent
def test_a_stop_ends_a_credential_process_that_hangs(machine, make_server, registry):
    machine.roles.lifetime_s = 0
    machine.process()
    hang = "ls -l /proc/self/fd >inherited; echo $$ >new; mv new pid; exec tail -f ran"
    script = f"if [ -e ran ]; then {hang}; fi; touch ran; cat ~/the*"
    machine.write("config", f"[default]\ncredential_process = sh -c '{script}'")
    server = make_server(store=S3Store(registry.store.s3), env=machine.env)
    wait_until((server.folder / "pid").exists, "the second run")
    server.stop()
    assert not Path("/proc", (server.folder / "pid").read_text().strip()).exists()
    assert "socket:" not in (server.folder / "inherited").read_text()
    assert "did not end within" not in server.log
