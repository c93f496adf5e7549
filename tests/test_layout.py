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


def imports_in(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


def modules(package):
    """Return each module's name, and all that it imports anywhere."""
    source = ROOT / "packages" / package / "src"
    return {
        ".".join(file.relative_to(source).with_suffix("").parts): set(
            imports_in(ast.parse(file.read_bytes()))
        )
        for file in source.rglob("*.py")
    }


# Under the command: training, evaluation and pictures; then models. Every other module is of the domain.
LAYERS = {
    "bhnn": ("agent tradeoff plots episodes recording pricing", "network gates options task sensor"),
}


@pytest.mark.parametrize("tool", LAYERS)
def test_imports_run_from_the_command_to_the_domain(tool):
    graph, name = modules(tool), tool.replace("-", "_")
    layers = [{f"{name}.{module}" for module in layer.split()} for layer in ("cli", *LAYERS[tool])]
    assert set().union(*layers) <= graph.keys()
    layers.append(graph.keys() - set().union(*layers))
    for depth, layer in enumerate(layers):
        above = set().union(*layers[:depth])
        assert {module: graph[module] & above for module in layer if graph[module] & above} == {}
    graph, reached = graph | modules("rl-core"), set(layers[-1])
    # It imports torch only under torchrun.
    graph["rl_core.ranks"] = set()
    for _ in graph:
        reached |= {other for module in reached for other in graph.get(module, ())}
    assert not {module.partition(".")[0] for module in reached} & {"torch", "rich", "cyclopts", "matplotlib"}


def test_the_runtime_imports_no_torch():
    graph = modules("rl-core")
    assert [name for name in graph if ".runtime." in name and "torch" in graph[name]] == []
