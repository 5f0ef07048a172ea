import pytest

from harness.scripted_s3 import ScriptedS3


@pytest.fixture
def s3():
    """A scripted S3 server. Name it before `make_server`, so that it outlives the servers."""
    server = ScriptedS3()
    yield server
    server.stop()
