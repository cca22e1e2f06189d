"""Commands that choose the served version, move versions between sites, and delete."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client, given
from concilium.cli.display import AsJson, print_json, print_lines, print_table
from concilium.errors import InvalidInput

app = typer.Typer()
card = typer.Typer(help="Read and write a model's card.", no_args_is_help=True)

IfServed = Annotated[int | None, typer.Option(help="Only if this version is served; 0 for none.")]
IfNewest = Annotated[int | None, typer.Option(help="Only if this is the newest version.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@app.command(rich_help_panel=PANEL)
def approve(
    model: options.ModelName,
    version: int,
    reason: Annotated[str, typer.Option(help="Kept with the version and in the audit trail.")],
    as_json: AsJson = False,
) -> None:
    """Allow a version that someone else made to be served."""
    path = ("admin", "models", model, "versions", version, "approve")
    _show_version(Client().post(*path, json={"reason": reason}), "approved", as_json)


@app.command(rich_help_panel=PANEL)
def promote(
    model: options.ModelName, version: int, if_served: IfServed = None, as_json: AsJson = False
) -> None:
    """Serve this version."""
    path = ("admin", "models", model, "versions", version, "promote")
    _show_version(Client().post(*path, params=given(if_served=if_served)), "served", as_json)


@app.command(rich_help_panel=PANEL)
def rollback(model: options.ModelName, if_served: IfServed = None, as_json: AsJson = False) -> None:
    """Undo the latest promotion."""
    path = ("admin", "models", model, "rollback")
    _show_version(Client().post(*path, params=given(if_served=if_served)), "served", as_json)


@app.command(rich_help_panel=PANEL)
def shadow(
    model: options.ModelName,
    version: Annotated[int | None, typer.Argument(help="Leave it out to stop.")] = None,
    if_shadow: Annotated[
        int | None, typer.Option(help="Only if this version is the shadow; 0 for none.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Have monitoring run a version beside the served one."""
    path, expected = ("admin", "models", model), given(if_shadow=if_shadow)
    if version is None:
        state = Client().send("DELETE", (*path, "shadow"), params=expected).json()
    else:
        state = Client().post(*path, "versions", version, "shadow", params=expected)
    print_json(state) if as_json else print_table([state])


@app.command(rich_help_panel=PANEL)
def export(
    model: options.ModelName,
    version: int,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Even with patients' rows.")] = False,
) -> None:
    """Save a version with its reports, card and bindings, for another site."""
    path = ("admin", "models", model, "versions", version, "export")
    Client().download(path, output, {"force": force})


@app.command("import", rich_help_panel=PANEL)
def import_version(
    model: options.ModelName,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    as_json: AsJson = False,
) -> None:
    """Store an exported version as the model's next."""
    imported = Client().upload(("admin", "models", model, "import", "file"), file, {}).json()
    if as_json:
        return print_json(imported)
    print_lines([f"Version {imported['version']} of {model} is stored.", *imported["notes"]])


@app.command(rich_help_panel=PANEL)
def delete_version(model: options.ModelName, version: int, yes: Yes = False) -> None:
    """Delete a version that is not served. Its audit records stay readable."""
    path = ("admin", "models", model, "versions", version)
    _delete(f"version {version} of the model {model}", path, {}, yes)


@app.command(rich_help_panel=PANEL)
def retire(
    model: options.ModelName,
    if_served: IfServed = None,
    if_newest: IfNewest = None,
    yes: Yes = False,
) -> None:
    """Stop serving a model, and delete its versions, card and bindings."""
    expected = given(if_served=if_served, if_newest=if_newest)
    _delete(f"the model {model} with all its versions", ("admin", "models", model), expected, yes)


@app.command(rich_help_panel=PANEL)
def delete_dataset(
    name: Annotated[str, typer.Argument(help="The dataset's name.")],
    version: Annotated[int | None, typer.Argument(help="By default, every version.")] = None,
    if_newest: IfNewest = None,
    yes: Yes = False,
) -> None:
    """Delete a dataset that no version and no job needs."""
    path, expected = ("admin", "datasets", name), given(if_newest=if_newest)
    if version is None:
        return _delete(f"every version of the dataset {name}", path, expected, yes)
    _delete(f"version {version} of the dataset {name}", (*path, "versions", version), expected, yes)


@card.command()
def show(model: options.ModelName, as_json: AsJson = False) -> None:
    """Print the fields that people write."""
    _show_card(Client().get("admin", "models", model, "card"), as_json)


@card.command("set")
def set_field(
    model: options.ModelName,
    field: Annotated[str, typer.Argument(help="As `card show` names it.")],
    text: Annotated[str, typer.Argument(help='"" clears it.')],
    as_json: AsJson = False,
) -> None:
    """Write one field, and leave the others as they are."""
    path = ("admin", "models", model, "card")
    _show_card(Client().send("PATCH", path, json={field: text}).json(), as_json)


def _show_card(fields: dict[str, str], as_json: bool) -> None:
    if as_json:
        return print_json(fields)
    print_table([{"field": name, "text": text} for name, text in fields.items()])


def _show_version(version: dict[str, Any], state: str, as_json: bool) -> None:
    if as_json:
        return print_json(version)
    print(f"Version {version['version']} of {version['model']} is {state}.")


def _delete(what: str, path: tuple[object, ...], expected: object, yes: bool) -> None:
    if not yes:
        if not sys.stdin.isatty():
            raise InvalidInput(f"This would delete {what} for good. Add --yes to go ahead.")
        typer.confirm(f"Delete {what} for good?", abort=True)
    Client().send("DELETE", path, params=expected)
    print_lines([f"Deleted {what}."])
