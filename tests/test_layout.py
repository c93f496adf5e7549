"""The rules that hold the five packages together."""

import ast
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


def imported_modules(package):
    for file in (ROOT / "packages" / package / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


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


def test_links_in_the_docs_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def modules(package):
    """Return each module's name, and the modules that it imports anywhere."""
    source, found = ROOT / "packages" / package / "src", {}
    for file in source.rglob("*.py"):
        imports = found[".".join(file.relative_to(source).with_suffix("").parts)] = set()
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imports |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imports |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return found


DOMAINS = {
    "rdt-recoc": ["formats.reading", "predictor", "tree.model", "tree.training", "codes.model"],
    "bhnn": ["grids.maze", "grids.rooms", "slip"],
    "speaker-actor": ["files", "generator", "lexicon", "observation"],
    "backtrack-parser": ["treebank", "decoding", "beam", "text.learning", "text.splitting"],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_imports_run_from_the_command_to_the_domain(tool):
    graph, name = modules(tool), tool.replace("-", "_")
    assert not any(f"{name}.cli" in imports for imports in graph.values())
    reached = {f"{name}.{module}" for module in DOMAINS[tool]}
    assert reached <= graph.keys()
    for _ in graph:
        reached |= {other for module in reached for other in graph.get(module, ())}
    assert not reached & {"torch", "rich", "cyclopts", "matplotlib", f"{name}.training", f"{name}.evaluation"}
