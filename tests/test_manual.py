"""The manual's examples run, and print what it says. Its commands, links and settings exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from noisyor.cli import main as cli
from noisyor.pipeline.config.overrides import flatten
from noisyor.pipeline.config.settings import Config
from tests import corpora
from tests.commands import UNTRACKED, succeed

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```\n(?:\n```text\n(.*?)^```)?', re.M | re.S
)


def commands_in(script):
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|-- )noisyor (.*)", line):
            yield shlex.split(found[1], comments=True)


@pytest.mark.parametrize("name", ["python", "networks", "serving", "report", "mbest"])
def test_a_pages_examples_run(name, tmp_path, monkeypatch, capsys, themed_run):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(themed_run, "runs/demo")
    corpora.write_lines(Path("reviews.csv"), ["id,text", "1,bear wolf", "2,harp oboe"])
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
