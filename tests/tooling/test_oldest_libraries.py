"""Calls that Ubuntu 22.04's libraries lack. `make test-oldest` is the whole check, and this the quick one."""

import subprocess

import pytest

from harness import BUILD

pytestmark = pytest.mark.once

# What each library has gained since, by how the names start.
TOO_NEW = {
    "Jansson 2.13 (common/json.h has calls for counted keys)": (
        "json_object_getn",
        "json_object_setn",
        "json_object_deln",
        "json_object_iter_key_len",
        "json_get_alloc_funcs2",
        "json_set_alloc_funcs2",
    ),
    "libcurl 7.81": ("curl_easy_header", "curl_easy_nextheader", "curl_ws_", "curl_global_trace"),
}


@pytest.mark.parametrize("program", ["ckptd", "ckpt"])
def test_no_call_is_newer_than_the_oldest_libraries(program):
    command = ["nm", "--dynamic", "--undefined-only", BUILD / program]
    symbols = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert any(symbol.startswith("json_object_get") for symbol in symbols)
    for library, names in TOO_NEW.items():
        assert not [symbol for symbol in symbols if symbol.startswith(names)], f"{program} must build with {library}"
