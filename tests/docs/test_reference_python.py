"""The manual's page on the Python package is its signatures and docstrings, read without importing any framework.

A docstring is Markdown, in which an indented paragraph is Python and an underlined line is a heading. Of a class that
extends a framework's, only the methods in OWN_METHODS are for users.
"""

import ast
import re
import textwrap

from manual import error_codes, hold

from harness import ROOT

PACKAGE = ROOT / "clients/python/ckpt"
MODULES = ("ckpt", "ckpt.lightning", "ckpt.accelerate", "ckpt.hf", "ckpt.dcp")
OWN_METHODS = ("__init__", "resume", "save", "experiment")
FIRST = ("Run", "Checkpoint", "Registry", "RunInfo", "CheckpointInfo", "Error")


def source_of(module):
    return (PACKAGE / f"{module.partition('.')[2] or '__init__'}.py").read_text()


def find(module, name):
    for node in ast.parse(source_of(module)).body:
        if getattr(node, "name", None) == name:
            return node
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return find(node.module, name)
    raise LookupError(f"{module} has no {name}")


def public_names(module):
    names = ast.literal_eval(re.search(r"^__all__ = (\[.*?\])", source_of(module), re.M | re.S)[1])
    return sorted(names, key=lambda name: FIRST.index(name) if name in FIRST else len(FIRST))


def code(text):
    return f"```python\n{text}\n```"


def prose(node):
    docstring = ast.get_docstring(node)
    assert docstring, f"{node.name} is public, and has no docstring"
    for paragraph in docstring.split("\n\n"):
        if paragraph.startswith("    "):
            yield code(textwrap.dedent(paragraph))
        else:
            yield re.sub(r"\A(.+)\n-+\n", r"#### \1\n\n", paragraph)


def signature(name, function):
    if "property" in map(ast.unparse, function.decorator_list):
        return code(name)
    for part in ast.walk(function.args):
        part.annotation = None
    parameters = re.sub(r"^self(, )?", "", ast.unparse(function.args)).replace("'", '"')
    return code(textwrap.fill(f"{name}({parameters})", 110, subsequent_indent=" " * (len(name) + 1)))


def describe_class(name, node):
    methods = [item for item in node.body if isinstance(item, ast.FunctionDef)]
    methods = [method for method in methods if not node.bases or method.name in OWN_METHODS]
    fields = [f"`{item.target.id}`" for item in node.body if isinstance(item, ast.AnnAssign)]
    if node.name not in ("Checkpoint", "Error"):  # which users never make
        yield from (signature(name, method) for method in methods if method.name == "__init__")
    yield from prose(node)
    if fields:
        yield textwrap.fill(f"It has {', '.join(fields[:-1])} and {fields[-1]}.", 120)
    for method in methods:
        if not method.name.startswith("_"):
            yield f"### {node.name}.{method.name}"
            yield signature(f"{node.name.lower()}.{method.name}", method)
            yield from prose(method)


def describe_package():
    yield "## ckpt"
    yield from prose(ast.parse(source_of("ckpt")))
    for module in MODULES:
        for name in public_names(module):
            node = find(module, name)
            yield f"## {module}.{name}"
            if isinstance(node, ast.ClassDef):
                yield from describe_class(f"{module}.{name}", node)
            else:
                yield signature(f"{module}.{name}", node)
                yield from prose(node)


def test_the_page_has_every_public_name():
    hold("reference/python.md", "docstrings", "\n\n".join(describe_package()) + "\n")


def test_every_error_code_of_the_package_is_explained():
    raised = {code for path in PACKAGE.glob("*.py") for code in re.findall(r'Error\(\s*"([a-z_]+)"', path.read_text())}
    explained = set(re.findall(r"`(\w+)`", ast.get_docstring(find("ckpt", "Error"))))
    assert raised - explained - {code for code, *_ in error_codes()} == set()
