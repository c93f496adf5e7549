"""The rules that hold the five packages together."""

import ast
import pkgutil
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TOOLS = ["rdt-recoc", "bhnn", "speaker-actor", "backtrack-parser"]


def project(package):
    return tomllib.loads((ROOT / "packages" / package / "pyproject.toml").read_text())["project"]


def imports_in(node):
    """Yield the top-level modules that the code imports when it runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield node.module.partition(".")[0]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


def imported_modules(package):
    for file in (ROOT / "packages" / package / "src").rglob("*.py"):
        yield from imports_in(ast.parse(file.read_bytes()))


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_pins_this_repositorys_rl_core(tool):
    version = project("rl-core")["version"]
    assert "+" in version
    assert f"rl-core=={version}" in project(tool)["dependencies"]


@pytest.mark.parametrize("package", ["rl-core", *TOOLS])
def test_a_package_declares_what_it_imports_and_imports_no_other_tool(package):
    def normal(name):
        return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")

    providers = packages_distributions()
    imported = {
        normal(providers.get(m, [m])[0]) for m in set(imported_modules(package)) - sys.stdlib_module_names
    }
    required = set(map(normal, project(package)["dependencies"]))
    extras = {
        normal(name) for names in project(package).get("optional-dependencies", {}).values() for name in names
    }
    assert required <= imported - {package} <= required | extras
    assert not (imported - {package}) & set(TOOLS)
    assert [name for name in project(package)["dependencies"] if not re.search("[>=]=", name)] == []


def test_links_in_the_docs_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_code_that_the_publications_page_names_exists():
    page = (ROOT / "docs/publications.md").read_text("utf-8")
    names = re.findall(r"`([a-z]+_?[a-z]+(?:\.\w+)+)`", page)
    assert len([pkgutil.resolve_name(name) for name in names]) > 40
