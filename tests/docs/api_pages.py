"""Lays out the routes and schemas of /openapi.json as Markdown."""

from manual import anchor, table

RUN = "/v1/runs/{project}/{run}"
PLAIN_TYPES = {"application/octet-stream": "bytes", "text/plain": "text"}


def short_name(operation):
    return f"{operation.method} {operation.path.replace(RUN + '/checkpoints/{ref}', 'C').replace(RUN, 'R')}"


def choices(schema):
    return schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])[:1]


def either(words):
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def literal(value):
    return {None: "null", True: "true"}.get(value, f"`{value}`")


class Pages:
    """A schema that only one route takes is shown with that route. The others go on objects.md."""

    def __init__(self, document, statuses):
        self.schemas = document["components"]["schemas"]
        self.statuses = statuses
        self.linked = set()

    def resolve(self, schema):
        return self.schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def type_of(self, schema):
        if "$ref" in schema:
            name, target = schema["$ref"].rpartition("/")[2], self.resolve(schema)
            if set(target.get("properties", ())) == {"items", "next"} and name.endswith("List"):
                return f"a page of {self.type_of(target['properties']['items']['items'])}"
            self.linked.add(name)
            return f"[{name}](objects.md#{anchor(name)})"
        if choices(schema):
            return " or ".join(self.type_of(choice) for choice in choices(schema))
        if "enum" in schema or "const" in schema:
            return either([literal(value) for value in schema.get("enum") or [schema["const"]]])
        kinds = schema.get("type", "object" if "properties" in schema else "any")
        return either([self._kind(kind, schema) for kind in ([kinds] if isinstance(kinds, str) else kinds)])

    def _kind(self, kind, schema):
        if kind == "array":
            return f"list of {self.type_of(schema['items'])}" if "items" in schema else "list"
        if kind == "object" and isinstance(schema.get("additionalProperties"), dict):
            return f"map of {self.type_of(schema['additionalProperties'])}"
        return "time" if kind == "string" and schema.get("format") == "date-time" else kind

    def walk(self, schema, prefix=""):
        """Each member, followed by those of any object that is written out inside it."""
        for inner in [*choices(schema), *([schema["items"]] if "items" in schema else [])]:
            yield from self.walk(inner, prefix + "[]" * ("items" in schema))
        for name, member in schema.get("properties", {}).items():
            path = f"{prefix}.{name}" if prefix else name
            yield path, member, name in schema.get("required", ())
            yield from self.walk(member, path)

    def members(self, schema, is_request=False):
        """A table of the members that have a description, and a line for those whose name says it all."""
        rows, plain, tables = [], [], []
        for name, member, required in self.walk(schema):
            text = member.get("description", "")
            if "default" in member and "default" not in text:
                text += f" The default is {str(member['default']).lower()}."
            kind = self.type_of(member) + (", required" if required and is_request else "")
            if text:
                rows.append([f"`{name}`", kind, text.strip()])
            else:
                plain.append(f"`{name}` ({kind})")
            if "x-enumDescriptions" in member:
                tables.append(values(member, f"`{name}`"))
        parts = [table(["Member", "Type", "Meaning"], rows)] if rows else []
        if plain:
            parts.append(f"{'Other members' if rows else 'Members'}: {', '.join(plain)}.\n")
        return parts + tables

    def _content(self, content):
        return either([PLAIN_TYPES.get(kind) or self.type_of(item["schema"]) for kind, item in content.items()])

    def _body(self, body, shared):
        schema = body["content"].get("application/json", {}).get("schema", {})
        if len(body["content"]) > 1 or not schema or schema["$ref"] in shared:
            return [f"**Body:** {self._content(body['content'])}. {body.get('description', '')}".rstrip() + "\n"]
        schema = self.resolve(schema)
        return [
            f"**Body:** JSON. {schema.get('description', '')}".rstrip() + "\n",
            *self.members(schema, is_request=True),
        ]

    def _reply(self, responses):
        statuses = {}
        for status, response in responses.items():
            if status != "default":
                statuses.setdefault(
                    self._content(response["content"]) if "content" in response else "no body", []
                ).append(status)
        return "**Reply:** " + "; ".join(f"{either(codes)} with {what}" for what, codes in statuses.items()) + ".\n"

    def route(self, operation, shared):
        spec = operation.spec
        role = "It needs no token" if spec["x-scope"] == "public" else f"It needs the `{spec['x-scope']}` role"
        parts = [f"### `{short_name(operation)}`\n", f"{spec['summary']}. {role}.\n"]
        if "description" in spec:
            parts.append(spec["description"] + "\n")
        notes = {("query", "array"): " (may repeat)", ("header", "string"): " (header)"}
        rows = [
            [
                f"`{item['name'].replace('*', 'NAME')}`{notes.get((item['in'], item['schema']['type']), '')}",
                item["description"],
            ]
            for item in spec["parameters"]
            if item["in"] != "path"
        ]
        if rows:
            parts.append(table(["Parameter", "Meaning"], rows))
        if "requestBody" in spec:
            parts += self._body(spec["requestBody"], shared)
        parts.append(self._reply(spec["responses"]))
        if "x-errors" in spec:
            parts.append(
                table(
                    ["Error", "When"],
                    [[f"{self.statuses[code]} `{code}`", text] for code, text in spec["x-errors"].items()],
                )
            )
        return "\n".join(parts)

    def _object(self, name):
        schema = self.schemas[name]
        parts = [f"## {name}\n"]
        if "description" in schema:
            parts.append(schema["description"] + "\n")
        if "x-enumDescriptions" in schema:
            parts.append(values(schema, "Value"))
        elif "properties" not in schema and self.type_of(schema) != "object":
            parts.append(f"Type: {self.type_of(schema)}.\n")
        return "\n".join(parts + self.members(schema)).replace("(objects.md#", "(#")

    def objects(self):
        """Every schema that has been linked to, and those that they link to."""
        sections = {}
        while names := self.linked - set(sections):
            sections.update({name: self._object(name) for name in names})
        return "\n".join(sections[name] for name in sorted(sections))


def values(schema, heading):
    return table([heading, "Means"], [[f"`{value}`", text] for value, text in schema["x-enumDescriptions"].items()])
