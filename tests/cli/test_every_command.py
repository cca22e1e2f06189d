import re
from pathlib import Path

import pytest
import typer

from concilium.cli.main import app

ROOT = Path(__file__).parents[2]
# The calls that run a command: those of the fixture `cli`, and of a real `site`.
RUNS = r"(?:\bcli(?:\.\w+)?|\bsite\.(?:run|start))\(\s*"


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name)


COMMANDS = list(commands(typer.main.get_command(app)))


@pytest.fixture(scope="module")
def tests():
    folders = (ROOT / "tests" / "cli", ROOT / "tests" / "processes")
    return "".join(file.read_text() for folder in folders for file in folder.glob("test_*.py"))


def test_every_command_is_run_by_a_test(tests):
    def is_run(command):
        return re.search(RUNS + r",\s*".join(f'"{word}"' for word in command), tests)

    assert [command for command in COMMANDS if not is_run(command)] == []


def test_every_command_is_in_the_manual():
    manual = (ROOT / "docs" / "command-line.md").read_text()

    assert [c for c in COMMANDS if not re.search(f"`{' '.join(c)}[ `]", manual)] == []
