"""The command's entry point."""

import sys

import typer

from concilium.cli import datasets, evidence, keys, models, operation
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
for module in (datasets, models, evidence):
    app.add_typer(module.app)


def main() -> None:
    try:
        app()
    except (ConciliumError, OSError) as error:
        print(f"Error: {printable(error)}", file=sys.stderr)
        sys.exit(1)
