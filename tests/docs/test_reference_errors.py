"""The manual's table of error codes is the program's own, and the clients know no other. `make docs` rewrites it."""

from manual import error_codes, hold, table

from harness.shared_cases import ANSWERS


def test_error_codes():
    rows = [[status, f"`{code}`", meaning] for code, status, meaning in error_codes()]
    hold("troubleshooting.md", "error codes", table(["Status", "Code", "Means"], rows))


def test_the_clients_table_of_answers_has_the_servers_codes():
    known = {(code, int(status)) for code, status, _ in error_codes()}
    assert {(answer.code, answer.status) for answer in ANSWERS if answer.code} <= known
