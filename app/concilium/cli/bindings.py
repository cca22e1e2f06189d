"""Commands that tie a model's features to the health record."""

from pathlib import Path
from typing import Annotated

import typer

from concilium.cli.client import Client
from concilium.cli.display import print_json
from concilium.cli.options import ModelName

app = typer.Typer(help="Tie a model's features to the health record.", no_args_is_help=True)


@app.command()
def show(model: ModelName) -> None:
    """Print the bindings, as JSON that `set` accepts."""
    print_json(Client().get("admin", "models", model, "bindings"))


@app.command("set")
def replace(
    model: ModelName,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A JSON file.")],
) -> None:
    """Replace the bindings. They must cover the served version."""
    path = ("admin", "models", model, "bindings")
    headers = {"Content-Type": "application/json"}
    stored = Client().send("PUT", path, content=file.read_bytes(), headers=headers).json()
    print(f"Bound {len(stored['features'])} features of '{model}'.")
