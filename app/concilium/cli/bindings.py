"""Commands that tie a model's features to the health record."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from concilium.cli.client import Client, given
from concilium.cli.display import AsJson, print_json, print_lines, print_table
from concilium.cli.options import ModelName, Version
from concilium.errors import InvalidInput

app = typer.Typer(help="Tie a model's features to the health record.", no_args_is_help=True)

JsonFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A JSON file.")]


@app.command()
def show(model: ModelName) -> None:
    """Print the bindings, as JSON that `set` accepts."""
    print_json(Client().get(*_path(model)))


@app.command("set")
def replace(model: ModelName, file: JsonFile) -> None:
    """Replace the bindings. They must cover the served version."""
    stored = Client().send("PUT", _path(model), json=_read(file)).json()
    print(f"Bound {len(stored['features'])} features of '{model}'.")


@app.command()
def delete(model: ModelName) -> None:
    """Remove the bindings. The model stops answering over FHIR and CDS Hooks."""
    Client().send("DELETE", _path(model))
    print(f"'{model}' has no bindings now.")


@app.command("try")
def trial(
    model: ModelName,
    bundle: JsonFile,
    bindings: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="In place of the stored ones.")
    ] = None,
    as_of: Annotated[str | None, typer.Option(help="A date. By default, now.")] = None,
    version: Version = None,
    as_json: AsJson = False,
) -> None:
    """Show what the model would be given from a FHIR Bundle. Nothing is recorded."""
    request = {"bundle": _read(bundle), "bindings": bindings and _read(bindings)}
    query = given(as_of=as_of, version=version)
    tried = Client().post(*_path(model), "trial", json=request, params=query)
    if as_json:
        return print_json(tried)
    print_table(tried["features"], ("feature", "value", "shown", "when", "remarks"))
    print_lines(tried["warnings"], "Warning: ")
    print_lines([f"No answer. {tried['refusal']}" if tried["refusal"] else "It would answer."])


@app.command()
def prefetch(model: ModelName, as_json: AsJson = False) -> None:
    """Print the CDS Hooks prefetch keys and queries, for a client that reads no discovery."""
    from concilium.ehr.bindings import Bindings
    from concilium.ehr.hooks import describe_service

    bindings = Bindings.model_validate(Client().get(*_path(model)))
    templates = describe_service(model, bindings)["prefetch"]
    if as_json:
        return print_json(templates)
    # Not as a table, which would fold a query that is to be copied.
    print_lines(f"{key:<20} {query}" for key, query in templates.items())


@app.command()
def feedback(
    model: ModelName, limit: int = 100, before: str | None = None, as_json: AsJson = False
) -> None:
    """List what clinicians did with the model's cards, newest first."""
    items = Client().get("admin", "models", model, "feedback", limit=limit, before=before)
    print_table(items, ("id", "prediction_id", "at", "outcome", "reason", "comment"), as_json)


def _path(model: str) -> tuple[str, ...]:
    return "admin", "models", model, "bindings"


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{file.name} is not JSON: {error}.") from None
