"""The command's entry point."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from concilium.cli import (
    bindings,
    client,
    datasets,
    evidence,
    keys,
    models,
    monitoring,
    operation,
    records,
    versions,
)
from concilium.cli.display import printable
from concilium.errors import ConciliumError

app = typer.Typer(
    help="A council of classifiers for clinical decision support.",
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks can print local variables, and those hold patient values.
    pretty_exceptions_enable=False,
)
app.add_typer(operation.app)
app.add_typer(keys.app, name="keys", rich_help_panel=operation.PANEL)
for module in (datasets, models, evidence, versions, monitoring, records):
    app.add_typer(module.app)
app.add_typer(versions.card, name="card", rich_help_panel=client.PANEL)
app.add_typer(bindings.app, name="bindings", rich_help_panel=client.PANEL)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"concilium {version('concilium')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the release, and stop."),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except (ConciliumError, OSError) as error:
        print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(1)
