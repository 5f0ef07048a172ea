"""A real client of the Hub, kept running for a whole test file."""

import json
import subprocess
import textwrap
from pathlib import Path

from hub_support import Proxy

from harness import clean_env, conda_env
from harness.support import scratch_dir, spawn


class HubClient:
    """Python in a conda environment. Any host but ckptd is reached through a proxy that refuses, and notes it."""

    def __init__(self, environment, endpoint, **env):
        self.prefix = conda_env(environment)
        self.guard = Proxy()
        proxies = {"HTTP_PROXY": self.guard.url, "HTTPS_PROXY": self.guard.url, "NO_PROXY": "127.0.0.1"}
        self.env = clean_env(HF_ENDPOINT=endpoint, HF_HOME=scratch_dir("hf-home"), **proxies, **env)
        command = [self.prefix / "bin/python", "-I", Path(__file__).with_name("hub_worker.py")]
        self.process = spawn(command, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self("import hf_xet; from huggingface_hub import HfApi, HfFileSystem, hf_hub_download, snapshot_download")

    def attempt(self, code, **variables):
        """Runs code with these variables, and with `cache` naming a new folder unless it is one of them."""
        variables.setdefault("cache", scratch_dir("hf-cache"))
        print(json.dumps([textwrap.dedent(code), variables], default=str), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert not self.guard.requests
        return answer

    def __call__(self, code, **variables):
        answer = self.attempt(code, **variables)
        assert "raised" not in answer, answer["trace"]
        return answer["result"]

    def download(self, repo, path, revision=None, **options):
        code = "result = hf_hub_download(repo, path, revision=revision, cache_dir=cache)"
        return Path(self(code, repo=repo, path=path, revision=revision, **options)).read_bytes()

    def close(self):
        self.process.stdin.close()
        self.process.wait()
        self.process.stdout.close()
        self.guard.close()
