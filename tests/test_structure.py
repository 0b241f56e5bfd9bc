"""Rules on what imports what, beyond the layers that import-linter checks."""

import ast
import importlib

import pytest
from helpers import REPO

PUBLIC = ("mmfood", "mmfood.answers", "mmfood.apis", "mmfood.audit", "mmfood.data", "mmfood.export", "mmfood.memory")


def nodes_in(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "path", sorted(REPO.glob("projects/**/*.py")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_projects_import_only_public_names(path):
    for node in nodes_in(path):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mmfood"):
            assert node.module in PUBLIC
            assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__)


@pytest.mark.parametrize("module", [*PUBLIC, "mmfood.seg", "mmfood.cls"])
def test_the_api_reference_has_a_docstring_for_each_public_name(module):
    assert f".. automodule:: {module}\n" in (REPO / "docs/api.rst").read_text()
    imported = importlib.import_module(module)
    for name in imported.__all__:
        docstring = getattr(imported, name).__doc__
        assert docstring and not docstring.startswith(f"{name}("), name  # A dataclass makes one up.


def test_private_names_of_other_packages_are_used_in_one_place():
    def is_private(name):
        return name.startswith("_") and not name.startswith("__")

    found = []
    for path in REPO.glob("mmfood/**/*.py"):
        for node in nodes_in(path) if path.parent.name != "upstream" else ():
            if isinstance(node, ast.Attribute) and is_private(node.attr):
                is_own = ast.unparse(node.value) in ("self", "cls", "super()", "_base_")
                found += [] if is_own else [f"{path.name}: {ast.unparse(node)}"]
            elif isinstance(node, ast.ImportFrom):
                names = [*node.module.split("."), *(alias.name for alias in node.names)]
                found += [f"{path.name}: {name}" for name in names if is_private(name)]
    assert found == []
