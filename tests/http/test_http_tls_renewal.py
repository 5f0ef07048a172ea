"""A certificate that is replaced under a running server."""

import http.client
import os
import re
import signal
import ssl
import subprocess
import threading
from dataclasses import dataclass

import pytest

from harness import in_parallel, random_bytes, wait_until
from harness.support import PATIENCE_S, make_certificate

pytestmark = pytest.mark.own_store

RENEWED = "renewed the TLS certificate"
REFUSED = "refused the new TLS files"
UNCHANGED = "the TLS files have not changed"


@dataclass
class Pair:
    chain: str
    key: str

    @property
    def der(self):
        return ssl.PEM_cert_to_DER_cert(re.match(r"(?s).*?END CERTIFICATE-----", self.chain)[0])

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        for name, text in (("cert.pem", self.chain), ("key.pem", self.key)):
            if text is None:
                (folder / name).unlink()
            else:
                (folder / name).write_text(text)


def openssl(folder, command, text=None):
    arguments = ["openssl", *command.split()]
    return subprocess.run(arguments, cwd=folder, input=text, check=True, capture_output=True, text=True).stdout


class Authority:
    """Signs through an intermediate, so a client trusts a server only if that sends its whole chain."""

    SETTINGS = """
        [ca]
        default_ca = own
        [own]
        database = index
        new_certs_dir = .
        rand_serial = yes
        unique_subject = no
        default_md = sha256
        policy = names
        [names]
        commonName = supplied
        [middle]
        basicConstraints = critical, CA:true
        [server]
        subjectAltName = IP:127.0.0.1
    """

    def __init__(self, folder):
        self.folder = folder
        root, _ = make_certificate(folder)
        self.trust = ssl.create_default_context(cafile=root)
        (folder / "index").touch()
        (folder / "settings").write_text(self.SETTINGS)
        self.middle = self._sign("middle", ".", 2001, 2090)
        self.middle.write(folder / "middle")

    def _sign(self, kind, signer, first_year, last_year, key="ec -pkeyopt ec_paramgen_curve:P-256"):
        request = openssl(self.folder, f"req -new -newkey {key} -nodes -keyout new.key -subj /CN={kind}")
        dates = f"-startdate {first_year}0101000000Z -enddate {last_year}0101000000Z"
        by = f"-config settings -cert {signer}/cert.pem -keyfile {signer}/key.pem"
        chain = openssl(self.folder, f"ca -batch -notext -in /dev/stdin -extensions {kind} {dates} {by}", request)
        return Pair(chain, (self.folder / "new.key").read_text())

    def issue(self, first_year=2001, last_year=2080, **options):
        pair = self._sign("server", "middle", first_year, last_year, **options)
        return Pair(pair.chain + self.middle.chain, pair.key)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


class Site:
    """A server whose files are reached through the link `live`."""

    def __init__(self, make_server, authority, folder, interval):
        self.trust = authority.trust
        self.live = folder / "live"
        self.first = authority.issue()
        self.link(self.first, "first")
        files = ["--tls-cert", self.live / "cert.pem", "--tls-key", self.live / "key.pem"]
        self.server = make_server(*files, "--tls-check-interval", interval)

    def link(self, pair, name):
        pair.write(self.live.with_name(name))
        self.live.with_name("next").symlink_to(name)
        self.live.with_name("next").replace(self.live)

    def connect(self):
        connection = http.client.HTTPSConnection("127.0.0.1", self.server.port, context=self.trust, timeout=PATIENCE_S)
        connection.connect()
        return connection

    def presented(self):
        with self.connect().sock as tls:
            return tls.getpeercert(binary_form=True)

    def stat(self, name):
        connection = self.connect()
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        return int(re.search(rf"^{name} (\d+)$", text, re.M)[1])

    def hang_up(self):
        """Sends SIGHUP, and returns the line that the log answers with."""

        def answers():
            return re.findall(rf"(?:{RENEWED}|{REFUSED}|{UNCHANGED}).*\n", self.server.log)

        before = len(answers())
        self.server.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: answers()[before:], "an answer to SIGHUP")[0]


def new_year(year):
    return ssl.cert_time_to_seconds(f"Jan  1 00:00:00 {year} GMT")


def test_changed_files_are_taken_up_while_an_upload_goes_on(make_server, authority, tmp_path):
    site = Site(make_server, authority, tmp_path, "10ms")
    assert site.stat("ckptd_tls_certificate_expiry_seconds") == new_year(2080)
    data = random_bytes(100_000)
    upload = site.connect()
    upload.request("PUT", "/v1/runs/p/r/checkpoints/1/files/a.bin", data[:500], {"Content-Length": str(len(data))})

    linked = authority.issue(last_year=2081, key="rsa:2048")
    site.link(linked, "second")
    wait_until(lambda: site.presented() == linked.der, "the pair behind the moved link")
    assert site.stat("ckptd_tls_certificate_expiry_seconds") == new_year(2081)

    # A renewal that stops after the first of its two files is reported once, however often the files are read.
    rewritten = authority.issue()
    (site.live / "cert.pem").write_text(rewritten.chain)
    mismatch = "do not match"
    wait_until(lambda: mismatch in site.server.log, "the refusal")
    runs = site.stat("ckptd_job_runs_total")
    wait_until(lambda: site.stat("ckptd_job_runs_total") > runs + 20, "more readings")
    assert site.server.log.count(mismatch) == 1
    assert (site.presented(), site.stat("ckptd_tls_renewal_refused")) == (linked.der, 1)
    (site.live / "key.pem").write_text(rewritten.key)
    wait_until(lambda: site.presented() == rewritten.der, "the rewritten pair")
    wait_until(lambda: site.stat("ckptd_tls_renewal_refused") == 0, "the refusal to end")

    upload.send(data[500:])
    reply = upload.getresponse()
    assert reply.status == 201, reply.read()
    reply.read()
    upload.request("GET", "/v1/runs/p/r/checkpoints/1/file")
    assert upload.getresponse().read() == data
    assert upload.sock.getpeercert(binary_form=True) == site.first.der
    upload.close()


def test_a_bad_pair_leaves_the_old_one_in_use(make_server, authority, tmp_path):
    site = Site(make_server, authority, tmp_path, "0s")
    assert UNCHANGED in site.hang_up()
    good = authority.issue()
    own_length = len(good.chain) - len(authority.middle.chain)
    unusable = "cannot use the TLS certificate and key"
    for pair, reason in [
        (Pair(good.chain, site.first.key), "do not match"),
        (Pair(good.chain[: own_length // 2], good.key), unusable),
        (Pair(good.chain[: own_length + 8], good.key), "cut short"),
        (Pair(good.chain[:-100], good.key), unusable),
        (Pair(good.chain, good.key[:-100]), unusable),
        (Pair("", good.key), unusable),
        (Pair(good.key, good.chain), unusable),
        (Pair(None, good.key), "cert.pem does not exist"),
        (Pair(good.chain, None), "key.pem does not exist"),
        (authority.issue(2001, 2002), "expired at 2002-01-01"),
        (authority.issue(2079, 2080), "not valid before 2079-01-01"),
    ]:
        pair.write(site.live)
        answer = site.hang_up()
        assert REFUSED in answer and reason in answer and "hint=" in answer
        assert UNCHANGED in site.hang_up()
        assert site.presented() == site.first.der

    site.first.write(site.live)
    assert UNCHANGED in site.hang_up()
    assert site.stat("ckptd_tls_renewal_refused") == 0

    (site.live / "key.pem").unlink()
    os.mkfifo(site.live / "key.pem")
    assert "is a pipe" in site.hang_up()

    site.link(good, "second")
    assert site.presented() == site.first.der
    assert RENEWED in site.hang_up()
    assert site.presented() == good.der


@pytest.mark.concurrent
def test_no_handshake_fails_during_renewals(make_server, authority, tmp_path):
    site = Site(make_server, authority, tmp_path, "0s")
    pairs = [authority.issue(), site.first]
    done = threading.Event()

    def renew():
        try:
            for pair in pairs * 5:
                pair.write(site.live)
                assert RENEWED in site.hang_up()
                assert site.presented() == pair.der
        finally:
            done.set()

    def shake_hands():
        while not done.is_set():
            assert site.presented() in [pair.der for pair in pairs]

    in_parallel(lambda work: work(), [renew, shake_hands, shake_hands])
