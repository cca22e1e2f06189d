"""Keys, managed on the server: whoever can open the database needs no key."""

import getpass
import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from concilium.cli.display import AsJson, print_json, print_table
from concilium.cli.operation import migrated_database
from concilium.services.access.actors import Actor, Role

if TYPE_CHECKING:
    from concilium.services.access.keys import Keys

app = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[Role, typer.Option()],
    name: Annotated[str, typer.Option(help="Who or what will use it.")],
    model: Annotated[list[str] | None, typer.Option(help="Limit it to this model.")] = None,
    expires_in_days: Annotated[
        float | None, typer.Option(help="By default, it works until it is revoked.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new key. It cannot be shown again."""
    from concilium.services.access.keys import KeyRequest
    from concilium.services.parsing import parse

    asked = {"name": name, "role": role, "models": model, "expires_in_days": expires_in_days}
    created = _keys().create(parse(KeyRequest, asked), _actor())
    if as_json:
        print_json(created.model_dump(mode="json"))
    else:
        print(created.key)


@app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    print_table([key.model_dump(mode="json") for key in _keys().all()], as_json=as_json)


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(help="As `keys list` shows it.")], as_json: AsJson = False
) -> None:
    """Revoke a key. Every server refuses it within a second."""
    revoked = _keys().revoke(key_id, _actor())
    print_table([revoked.model_dump(mode="json", exclude={"warning"})], as_json=as_json)
    if revoked.warning:
        print(f"Warning: {revoked.warning}", file=sys.stderr)


def _keys() -> "Keys":
    from concilium.services.access.keys import Keys

    return Keys(migrated_database())


def _actor() -> Actor:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run under a user id that has no name.
        user = f"user {os.getuid()}"
    return Actor("operator", "command line", user, "admin")
