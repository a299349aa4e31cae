"""The manual's examples run, and print what it says. Its commands, links and settings exist."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from noisyor.cli import main as cli
from noisyor.pipeline.config.overrides import flatten
from noisyor.pipeline.config.settings import Config
from tests import corpora
from tests.commands import UNTRACKED, succeed
from tests.meanings import complaints
from tests.servers import BIN

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```\n(?:\n```text\n(.*?)^```)?', re.M | re.S
)


def commands_in(script):
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|-- )noisyor (.*)", line):
            yield shlex.split(found[1], comments=True)


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """The files that the pages name. A small corpus stands in for the demo's."""
    folder, (texts, years) = tmp_path_factory.mktemp("manual"), corpora.dated(800)
    parties = np.where(years % 8 < 4, "Whig", "Federalist")
    speeches = {"year": years, "party": parties, "speech": years, "text": texts}
    speeches = pd.DataFrame(speeches).sort_values("year").replace("oboe", "tariff", regex=True)
    demo = folder / "runs/demo"
    demo.mkdir(parents=True)
    speeches.to_csv(demo / "state-of-the-union.csv", index=False)
    flags = ["--topics", "4,2", "--keep", "year", *UNTRACKED]
    succeed("run", demo / "state-of-the-union.csv", "--out", demo, *flags)
    labels = np.where(years > 2005, "neg", "pos")
    reviews = pd.DataFrame({"id": range(len(texts)), "label": labels, "text": texts})
    reviews.to_csv(folder / "reviews.csv", index=False)
    reviews.to_excel(folder / "reviews.xlsx", index=False, engine="openpyxl")
    corpora.write_lines(folder / "speeches.txt", speeches["text"].str.replace("wolf", "navy"))
    pd.DataFrame({"text": complaints()[0]}).to_excel(folder / "answers.xlsx", index=False)
    return folder


@pytest.mark.parametrize(
    "name",
    ["python", "networks", "serving", "report", "mbest", "analysis", "method", "index", "meaning"],
)
def test_a_pages_examples_run(name, tmp_path, monkeypatch, capsys, workplace):
    monkeypatch.chdir(shutil.copytree(workplace, tmp_path / "copy"))
    names, blocks = {}, BLOCK.findall((ROOT / f"docs/{name}.md").read_text())
    assert blocks
    for language, title, body, output in blocks:
        if title:
            Path(title).write_text(body)
        elif language == "python":
            exec(body, names)
            assert capsys.readouterr().out.split() == output.split()
        elif language == "sh":
            for command in commands_in(body):
                succeed(*command, *(UNTRACKED if command[0] == "run" else ()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_links_exist(page):
    text, group = page.read_text(), typer.main.get_command(cli.app)
    for language, _, body, _ in BLOCK.findall(text):
        for name, *arguments in commands_in(body) if language == "sh" else ():
            group.commands[name].make_context(name, arguments)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_setting_and_command_is_described():
    text = (ROOT / "docs/configuration.md").read_text()
    assert [name for name in flatten(Config()) if f"`{name}" not in text] == []
    names = typer.main.get_command(cli.app).commands
    assert [name for name in names if not re.search(rf"`(noisyor )?{name}\b", text)] == []


def test_the_hosted_workflow_fits_its_schema_and_calls_the_script():
    workflow = ROOT / ".github/workflows/ci.yml"
    subprocess.run(
        [BIN / "check-jsonschema", "--builtin-schema", "github-workflows", workflow], check=True
    )
    assert "run: .ci/run" in workflow.read_text()
