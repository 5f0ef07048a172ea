"""/openapi.json against the route tables. harness/contract.py holds every test's replies to it."""

import json
import re

import jsonschema
import pytest

from harness import Response
from harness.contract import operations

# Ubuntu 22.04's jsonschema knows only the earlier draft.
Validator = getattr(jsonschema, "Draft202012Validator", jsonschema.Draft7Validator)


@pytest.fixture
def document(server):
    return server.get("/openapi.json").ok()


def test_every_schema_is_valid_defined_and_used(document):
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        Validator.check_schema(schema)
    assert set(re.findall(r'"#/components/schemas/(\w+)', json.dumps(document))) == set(schemas)


def test_every_operation_is_described(document):
    found = operations(document)
    assert len({operation.spec["operationId"] for operation in found}) == len(found)
    for operation in found:
        assert operation.spec.get("summary"), operation
        assert set(operation.spec["responses"]) - {"default"}, operation


def test_the_server_takes_the_methods_and_parameters_that_it_describes(server, document):
    for operation in operations(document):
        # OAuth lets a provider add parameters of its own to the callback.
        if not operation.path.startswith("/v1") or operation.path == "/v1/sign-on/callback":
            continue
        path = re.sub(r"\{\w+\}", "x", operation.path)
        assert operation.method in server.request("OPTIONS", path).headers["Allow"].split(", ")
        hint = server.request(operation.method, path, undescribed=1).fails(400, "unknown_parameter")["hint"]
        described = [item["name"] for item in operation.spec["parameters"] if item["in"] == "query"]
        assert hint.partition("This route takes: ")[2].rstrip(".") == ", ".join(described).replace("*", "NAME")


def test_a_reply_that_strays_from_the_document_is_caught(server, document):
    [whoami] = [operation for operation in operations(document) if operation.path == "/v1/whoami"]
    real = server.get("/v1/whoami")
    whoami.check(real)
    strays = [{**real.json, "role": "king"}, {**real.json, "role": 1}, {**real.json, "undescribed": 1}, {}]
    for status, body in [(202, real.json), *((200, stray) for stray in strays), (404, {"error": {"code": "x"}})]:
        with pytest.raises(AssertionError):
            whoami.check(Response("made up", status, real.headers, json.dumps(body).encode()))
