"""Commands that save the audit trail, or erase from it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from concilium.cli.client import PANEL, Client, given
from concilium.cli.display import AsJson, print_json, print_table

app = typer.Typer()

Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]


@app.command(rich_help_panel=PANEL)
def audit(
    output: Output,
    model: str | None = None,
    since: Annotated[str | None, typer.Option(help="Such as 2027-01-01T00:00Z.")] = None,
    until: str | None = None,
    format: Literal["jsonl", "csv"] = "jsonl",
) -> None:
    """Save the audit trail of answers. It holds patient values."""
    query = given(model=model, since=since, until=until, format=format)
    Client().download(("admin", "predictions", "export"), output, query)


@app.command(rich_help_panel=PANEL)
def erase(patient_ids: list[str], as_json: AsJson = False) -> None:
    """Delete patients' audit records for good, and list what still holds their rows."""
    erased = Client().post("admin", "erasures", json={"patient_ids": patient_ids})
    if as_json:
        return print_json(erased)
    print(f"Audit records deleted: {erased['records']:,}.\nDatasets that still hold their rows:")
    _show_holders(erased["still_held"])
    print("Datasets with no patient column, which cannot be searched:")
    _show_holders(erased["unsearchable"])


def _show_holders(holders: list[dict[str, Any]]) -> None:
    for holder in holders:
        holder["versions"] = [f"{each['model']} {each['version']}" for each in holder["versions"]]
    print_table(holders)
