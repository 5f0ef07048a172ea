"""The manual's table of error codes is the program's own, and the clients know no other. `make docs` rewrites it."""

import re

from manual import hold, table

from harness import ROOT
from harness.shared_cases import ANSWERS

HEADER = (ROOT / "common/err_codes.h").read_text().replace("\\\n", "")
CODES = re.findall(r'X\(RC_\w+,\s+"(\w+)",\s+(\d+),\s+"([^"]+)"\)', HEADER)


def test_error_codes():
    assert len(CODES) == HEADER.count("X(RC_")
    rows = [[status, f"`{code}`", meaning] for code, status, meaning in CODES]
    hold("troubleshooting.md", "error codes", table(["Status", "Code", "Means"], rows))


def test_the_clients_table_of_answers_has_the_servers_codes():
    known = {(code, int(status)) for code, status, _ in CODES}
    assert {(answer.code, answer.status) for answer in ANSWERS if answer.code} <= known
