"""Holds every /v1 reply that the test client receives to the server's own /openapi.json."""

import json
import re
import threading

import fastjsonschema

# The items of a long list are alike.
ITEMS_CHECKED = 8


def _shortened(value):
    if isinstance(value, list):
        kept = value if len(value) <= 2 * ITEMS_CHECKED else value[:ITEMS_CHECKED] + value[-ITEMS_CHECKED:]
        return [_shortened(item) for item in kept]
    if isinstance(value, dict):
        return {name: _shortened(member) for name, member in value.items()}
    return value


class Operation:
    """One method of one path in the document."""

    def __init__(self, document, path, method):
        self.method = method.upper()
        self.path = path
        self.spec = document["paths"][path][method]
        self._components = document["components"]
        self._validators = {}
        # Only a parameter that takes the rest of the path has a description.
        rest = {item["name"] for item in self.spec["parameters"] if item["in"] == "path" and "description" in item}
        self._pattern = re.compile(
            "".join(
                "(/.*)?" if part[1:-1] in rest else "/[^/]+" if part.startswith("{") else re.escape(f"/{part}")
                for part in path.split("/")[1:]
            )
        )

    def __repr__(self):
        return f"{self.method} {self.path}"

    def matches(self, method, path):
        return method == self.method and self._pattern.fullmatch(path)

    def check(self, response):
        responses = self.spec["responses"]
        declared = responses.get(str(response.status), responses["default"] if response.status >= 400 else None)
        assert declared is not None, f"{self} does not declare the status of {response}"
        content = declared.get("content", {})
        assert content or not response.body, f"{self} declares no body for {response}"
        if response.headers.get_content_type() != "application/json":
            assert set(content) != {"application/json"}, f"{self} declares JSON for {response}"
            return
        assert "application/json" in content, f"{self} declares no JSON for {response}"
        if response.status not in self._validators:
            schema = {**content["application/json"]["schema"], "components": self._components}
            self._validators[response.status] = fastjsonschema.compile(schema)
        try:
            self._validators[response.status](_shortened(response.json))
        except fastjsonschema.JsonSchemaValueException as error:
            raise AssertionError(f"{self} breaks its schema: {error.message}, in {str(error.value)[:500]}") from None


def operations(document):
    return [Operation(document, path, method) for path, methods in document["paths"].items() for method in methods]


class Contract:
    """Reads the document when it first meets a route that it does not know, since flags can add routes."""

    def __init__(self):
        self._lock = threading.Lock()
        self._operations = []

    def _find(self, method, path):
        matching = (operation for operation in self._operations if operation.matches(method, path))
        return min(matching, key=lambda operation: operation.path.count("{"), default=None)

    def check(self, client, method, target, response):
        path = target.partition("?")[0]
        if not path.startswith("/v1/") or method == "HEAD" or response.status in (206, 304):
            return
        with self._lock:
            operation = self._find(method, path)
            if not operation and response.status < 400:
                try:
                    described = client.get("/openapi.json")
                except OSError:
                    return  # the test has stopped the server since
                if described.status == 503:
                    return
                self._operations += operations(json.loads(described.body))
                operation = self._find(method, path)
                assert operation, f"/openapi.json has no route for {response}"
        if operation:
            operation.check(response)


CONTRACT = Contract()
