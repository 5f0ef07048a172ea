"""The manual and the clients know the server's error codes."""

import re

from harness import ROOT
from harness.shared_cases import ANSWERS


def error_codes():
    return set(re.findall(r'X\(RC_\w+, "(\w+)", (\d+)\)', (ROOT / "common" / "err.h").read_text()))


def test_the_clients_table_of_answers_has_the_servers_codes():
    assert {(answer.code, str(answer.status)) for answer in ANSWERS if answer.code} <= error_codes()


def test_every_error_code_is_explained():
    explained = re.findall(r"^\| (\d{3}) \| `([a-z_]+)` \|", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE)
    assert {(code, status) for status, code in explained} == error_codes()
