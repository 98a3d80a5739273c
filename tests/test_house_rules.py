"""Layers import one way, and the docs' commands and links work."""

import ast
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cellfill.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
MAY_IMPORT = {
    "distributions": "",
    "model": "",
    "files": "",
    "table": "distributions",
    "learners": "model distributions",
    "chain": "learners distributions",
    "recipes": "chain learners",
    "gate": "recipes chain learners distributions",
    "inference": "gate learners distributions",
    "estimators": "inference gate recipes learners table distributions report",  # a Report draws itself in a notebook
    "report": "estimators table",
    "training": "model",
    "boards": "",
    "cli": "boards report estimators files table learners",
}


def test_layers_import_only_what_lies_below_them():
    package, strays = ROOT / "src/cellfill", []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            module = node.module if isinstance(node, ast.ImportFrom) else ""
            if module.startswith("cellfill.") and module.split(".")[1] not in (layer, *MAY_IMPORT[layer].split()):
                strays.append(f"{path.relative_to(package)} imports {module}")
    assert not strays


def commands(page):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", page.read_text(encoding="utf-8"))
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("cellfill ")]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: str(page.relative_to(ROOT)))
def test_the_commands_in_the_docs_run(page, scratch):
    for arguments in commands(page):
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, (arguments, result.output, result.exception)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
