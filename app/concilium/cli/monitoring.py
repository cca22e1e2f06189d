"""Commands for a model in use: outcomes, monitoring and shadow versions."""

from typing import Annotated

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client
from concilium.cli.display import AsJson, print_json, print_lines, print_table, print_warnings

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
    print_json(tally) if as_json else print_table([tally])


@app.command(rich_help_panel=PANEL)
def extend(model: options.ModelName, as_json: AsJson = False) -> None:
    """Add the model's confirmed cases to its dataset, as a new version."""
    dataset = Client().post("admin", "models", model, "outcomes", "dataset")
    if as_json:
        return print_json(dataset)
    print(f"{dataset['name']}, version {dataset['version']}: {dataset['rows']:,} rows")
    print_warnings(each for each in dataset["warnings"] if each["code"].startswith("confirmed"))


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
    if shadow := state["shadow"]:
        print_table([shadow | {"shadow": shadow["version"]}], ["shadow", "refused", "agreement"])
        print_lines(shadow["comparison"]["summary"] if shadow["comparison"] else [])
    print_lines(state["alarms"], "Alarm: ")


@app.command(rich_help_panel=PANEL)
def shadow(
    model: options.ModelName,
    version: Annotated[int | None, typer.Argument(help="Leave it out to stop.")] = None,
    as_json: AsJson = False,
) -> None:
    """Have monitoring run a version beside the served one."""
    path = ("admin", "models", model)
    if version is None:
        state = Client().send("DELETE", (*path, "shadow")).json()
    else:
        state = Client().post(*path, "versions", version, "shadow")
    print_json(state) if as_json else print_table([state])
