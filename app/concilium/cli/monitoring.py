"""Commands for a model in use: outcomes, extension and monitoring."""

from typing import Annotated, Any

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client, given
from concilium.cli.display import AsJson, print_json, print_lines, print_table, print_warnings
from concilium.errors import InvalidInput

app = typer.Typer()

INPUTS_SHOWN = 10


@app.command(rich_help_panel=PANEL)
def outcomes(
    model: options.ModelName,
    file: options.TableFile,
    sheet: options.Sheet = None,
    read: options.Read = None,
    as_json: AsJson = False,
) -> None:
    """Attach confirmed diagnoses from a table with `case_id` and `diagnosis`."""
    path = ("models", model, "outcomes", "file")
    tally = Client().upload(path, file, options.reading(sheet, read)).json()
    if as_json:
        return print_json(tally)
    print_table([tally], ["recorded", "unchanged", "blank"])
    print_warnings(tally.get("warnings", []))


@app.command(rich_help_panel=PANEL)
def confirm(
    model: options.ModelName,
    diagnosis: Annotated[str | None, typer.Argument(help="One of the model's classes.")] = None,
    case_id: str | None = None,
    patient_id: Annotated[str | None, typer.Option(help="If the case id was reused.")] = None,
    prediction_id: str | None = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="In place of a diagnosis.")] = False,
    as_json: AsJson = False,
) -> None:
    """Confirm, correct or withdraw one case's diagnosis."""
    if withdraw == (diagnosis is not None):
        raise InvalidInput("Give a diagnosis, or --withdraw.")
    named = given(case_id=case_id, patient_id=patient_id, prediction_id=prediction_id)
    history = Client().post("models", model, "outcomes", json=named | {"diagnosis": diagnosis})
    print_json(history) if as_json else print_table(history)


@app.command(rich_help_panel=PANEL)
def extend(
    model: options.ModelName,
    without: Annotated[
        list[str] | None,
        typer.Option(help='A caller to leave out, from now on; repeatable. "" for none.'),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add the model's confirmed cases to its dataset, as a new version."""
    path = ("admin", "models", model, "outcomes", "dataset")
    if dry_run:
        changes = Client().get(*path, without=without)
    else:
        changes = Client().post(*path, json=given(without=without))
    if as_json:
        return print_json(changes)
    if not dry_run:
        print(f"{changes['name']}, version {changes['version']}: {changes['rows']:,} rows")
    print_table([changes], ["added", "corrected", "removed"])
    print_table(changes["callers"])
    print_warnings(each for each in changes["warnings"] if each["code"].startswith("confirmed"))


@app.command(rich_help_panel=PANEL)
def monitor(
    model: options.ModelName,
    version: options.Version = None,
    days: Annotated[int | None, typer.Option(help="By default, 90.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show volume, drift, and performance on confirmed cases."""
    state = Client().get("admin", "models", model, "monitoring", version=version, days=days)
    if as_json:
        return print_json(state)
    print_table([state], ["model", "version", "answers", "review_rate", "recent_cases"])
    print_table(state["classes"])
    inputs = [each | each["values"] for each in state["inputs"]]
    inputs.sort(key=lambda each: each["shift"], reverse=True)
    print_table(inputs[:INPUTS_SHOWN], ["feature", "shift", "alarm", "missing"])
    if state["performance"]:
        metrics = state["performance"]["metrics"]
        print_table(
            [{"metric": name, "on confirmed cases": each} for name, each in metrics.items()]
        )
        _show_harm(state)
    if shadow := state["shadow"]:
        print_table([shadow | {"shadow": shadow["version"]}], ["shadow", "refused", "agreement"])
        print_lines(shadow["comparison"]["summary"] if shadow["comparison"] else [])
    print_lines(state["alarms"], "Alarm: ")


def _show_harm(state: dict[str, Any]) -> None:
    harm = state["harm"]
    tallies = [{"among": "all"} | tally for tally in harm["tallies"]] + [
        {"among": f"{group['column']} {group['name']}"} | tally
        for group in state["groups"]
        for tally in group["tallies"][:1]
    ]
    print_table(tallies)
    rates = {f"flag's {name}": rate for name, rate in harm["flag"].items()}
    rates |= {f"coverage of {name}": rate for name, rate in harm["coverage"].items()}
    print_table([{"rate": name} | rate for name, rate in rates.items()])
