"""Commands that read the audit trail, or erase from it."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from concilium.cli.client import PANEL, Client, given
from concilium.cli.display import AsJson, print_json, print_lines, print_table
from concilium.errors import InvalidInput

app = typer.Typer()

Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Moment = Annotated[str | None, typer.Option(help="Such as 2027-01-01T00:00Z.")]
Wait = Annotated[bool, typer.Option("--wait", help="Until the files are wiped.")]


@app.command(rich_help_panel=PANEL)
def records(
    record_id: Annotated[str | None, typer.Argument(help="Show this one, whole.")] = None,
    model: str | None = None,
    patient_id: str | None = None,
    case_id: str | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: int = 20,
    as_json: AsJson = False,
) -> None:
    """Search the audit trail of answers. The search is itself recorded."""
    if record_id:
        return print_json(Client().get("admin", "predictions", record_id))
    query = given(model=model, patient_id=patient_id, case_id=case_id, since=since, until=until)
    found = Client().get("admin", "predictions", limit=limit, **query)
    columns = ["id", "at", "model", "version", "case_id", "patient_id", "prediction"]
    print_json(found) if as_json else print_table(found, columns)


@app.command(rich_help_panel=PANEL)
def audit(
    output: Output,
    model: str | None = None,
    patient_id: str | None = None,
    case_id: str | None = None,
    since: Moment = None,
    until: Moment = None,
    format: Literal["jsonl", "csv"] = "jsonl",
) -> None:
    """Save the audit trail of answers. It holds patient values."""
    query = given(model=model, patient_id=patient_id, case_id=case_id, since=since, until=until)
    Client().download(("admin", "predictions", "export"), output, query | {"format": format})


@app.command(rich_help_panel=PANEL)
def actions(
    action: Annotated[str | None, typer.Option(help="Such as audit.export.")] = None,
    limit: int = 20,
    as_json: AsJson = False,
) -> None:
    """List who changed what, and who saw patients' records."""
    found = Client().get("admin", "actions", action=action, limit=limit)
    columns = ["at", "actor", "action", "subject", "details"]
    print_json(found) if as_json else print_table(found, columns)


@app.command(rich_help_panel=PANEL)
def erase(patient_ids: list[str], wait: Wait = False, as_json: AsJson = False) -> None:
    """Delete patients' audit records for good, and list what still holds their rows."""
    _show(Client().post("admin", "erasures", json={"patient_ids": patient_ids}), wait, as_json)


@app.command(rich_help_panel=PANEL)
def erasures(
    erasure_id: Annotated[str | None, typer.Argument(help="Show this one.")] = None,
    remake_datasets: Annotated[
        bool,
        typer.Option("--remake-datasets", help="Make dataset versions without its patients."),
    ] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Show where erasures stand."""
    if erasure_id is None:
        if remake_datasets or wait:
            raise InvalidInput("Give the erasure's id.")
        found = Client().get("admin", "erasures")
        columns = ["id", "at", "by", "patients", "records", "wiped"]
        print_json(found) if as_json else print_table(found, columns)
    elif remake_datasets:
        made = Client().post("admin", "erasures", erasure_id, "datasets")
        print_json(made) if as_json else print_table(made, ["name", "version", "rows"])
    else:
        _show(Client().get("admin", "erasures", erasure_id), wait, as_json)


@app.command(rich_help_panel=PANEL)
def retention(
    days: Annotated[int, typer.Argument(help="Whole days (UTC) to keep, besides today.")],
    as_json: AsJson = False,
) -> None:
    """Delete older audit records for good."""
    forgotten = Client().post("admin", "retention", json={"days": days})
    print_json(forgotten) if as_json else print(f"Audit records deleted: {forgotten['records']:,}.")


def _show(erased: dict[str, Any], wait: bool, as_json: bool) -> None:
    while wait and not erased["wiped"]:
        time.sleep(1)
        erased = Client().get("admin", "erasures", erased["id"])
    if as_json:
        return print_json(erased)
    state = "wiped." if erased["wiped"] else f"not wiped yet. {erased['waiting_for'] or ''}"
    print(f"Audit records deleted: {erased['records']:,}.")
    print_lines([f"Erasure {erased['id']}: the database's files are {state}".strip()])
    print("Datasets that still hold their rows:")
    _show_holders(erased["still_held"])
    print("Datasets and imported versions that cannot be searched:")
    _show_holders(erased["unsearchable"])


def _show_holders(holders: list[dict[str, Any]]) -> None:
    for holder in holders:
        holder["versions"] = [f"{each['model']} {each['version']}" for each in holder["versions"]]
    print_table(holders)
