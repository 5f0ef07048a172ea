"""The reference of the routes is what /openapi.json says. `make docs` rewrites it."""

from manual import hold, table

from harness.contract import operations

RUN = "/v1/runs/{project}/{run}"


def test_routes(server):
    rows = []
    for operation in sorted(operations(server.get("/openapi.json").ok()), key=lambda item: item.path):
        path = operation.path.replace(RUN + "/checkpoints/{ref}", "C").replace(RUN, "R")
        query = " ".join(f"`{item['name']}`" for item in operation.spec["parameters"] if item["in"] == "query")
        rows.append([f"`{operation.method} {path}`", operation.spec["x-scope"], operation.spec["summary"], query])
    hold("api.md", "routes", table(["Route", "Role", "Does", "Query"], rows))
