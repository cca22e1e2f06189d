"""Commands that send a file: registering a table, and scoring one."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client, given
from concilium.cli.display import (
    AsJson,
    print_json,
    print_lines,
    print_table,
    print_warnings,
    printable,
)
from concilium.errors import InvalidInput

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def register(
    file: options.TableFile,
    name: Annotated[str, typer.Option(help="A known name gets a new version.")],
    target: Annotated[str, typer.Option(help="The column that holds the diagnosis.")],
    patient: Annotated[str | None, typer.Option(help="The column of patient ids.")] = None,
    patient_pattern: Annotated[str | None, typer.Option(help="Finds the id in it.")] = None,
    no_patient: Annotated[
        bool, typer.Option("--no-patient", help="Every row is another patient, whatever repeats.")
    ] = False,
    site: Annotated[str | None, typer.Option(help="The column of hospitals or centres.")] = None,
    date: Annotated[str | None, typer.Option(help="The column of dates or day counts.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="Keep it to evaluate by.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="Leave this column out.")] = None,
    columns: Annotated[str, typer.Option(help="JSON or @file: types, units, codes.")] = "{}",
    labels: Annotated[str, typer.Option(help="JSON or @file: rename, exclude, normal.")] = "{}",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and store nothing.")] = False,
    if_newest: Annotated[
        int | None, typer.Option(help="Refuse unless this is its newest version; 0 for a new name.")
    ] = None,
    sheet: options.Sheet = None,
    read: options.Read = None,
    as_json: AsJson = False,
) -> None:
    """Check and store a table of past patients."""
    form = given(
        name=name,
        target=target,
        patient=patient,
        patient_pattern=patient_pattern,
        no_patient=no_patient,
        site=site,
        date=date,
        context=context,
        ignore=ignore,
        columns=json.dumps(options.json_option("columns", columns)),
        labels=json.dumps(options.json_option("labels", labels)),
        dry_run=dry_run,
    )
    form |= options.reading(sheet, read)
    response = Client().upload(("admin", "datasets"), file, form, given(if_newest=if_newest))
    _show(response.json(), as_json)


@app.command(rich_help_panel=PANEL)
def datasets(
    name: Annotated[str | None, typer.Argument()] = None,
    version: Annotated[int | None, typer.Option(min=1, help="By default, the newest.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the datasets, or describe one."""
    if name:
        path = ("versions", version) if version else ()
        return _show(Client().get("admin", "datasets", name, *path), as_json)
    if version:
        raise InvalidInput("--version needs a dataset's name.")
    columns = ["name", "version", "rows", "classes", "created_at"]
    print_table(Client().get("admin", "datasets"), columns, as_json)


@app.command(rich_help_panel=PANEL)
def score(
    model: options.ModelName,
    file: options.TableFile,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save as CSV.")] = None,
    version: options.Version = None,
    sheet: options.Sheet = None,
    read: options.Read = None,
    as_json: AsJson = False,
) -> None:
    """Answer every row of a table. Fails, after answering the others, if a row is refused."""
    if output and output.exists() and output.samefile(file):
        raise InvalidInput("--output would overwrite the file of cases.")
    query = given(version=version, format="csv" if output else "json")
    path = ("models", model, "predict", "file")
    response = Client().upload(path, file, options.reading(sheet, read), query)
    for notice in json.loads(response.headers.get("x-warnings", "[]")):
        print(f"Warning: {printable(notice['message'])}", file=sys.stderr)
    if output:
        output.write_bytes(response.content)
        print(f"Saved the answers in {output}.", file=sys.stderr)
    else:
        columns = ["row", "case_id", "prediction", "probability", "review", "error"]
        rows = response.json()
        print_table(rows, [name for name in columns if any(row[name] for row in rows)], as_json)
    if refused := int(response.headers["x-refused-rows"]):
        raise InvalidInput(f"Rows refused: {refused:,}. The column `error` says why.")


def _show(dataset: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(dataset)
    stored = f"version {dataset['version']}" if "version" in dataset else "not stored"
    classes = ", ".join(f"{label} {count:,}" for label, count in dataset["classes"].items())
    read = dataset["read"] | {"sheets": None}
    reading = ", ".join(f"{name} {value!r}" for name, value in read.items() if value)
    size = f"{dataset['rows']:,} rows ({classes})"
    if patients := dataset.get("patients"):
        size += f" from {patients:,} patients"
    print_lines([f"{dataset['name']}, {stored}: {size}", f"Read as {reading}"])
    if needed_by := dataset.get("needed_by"):
        print_lines([f"Needed by {', '.join(needed_by)}"])
    print_table(dataset["columns"], ["name", "role", "type", "missing", "distinct", "auroc"])
    print_warnings(dataset["warnings"])
