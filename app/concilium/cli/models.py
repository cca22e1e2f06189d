"""Commands that make versions, and list them and their jobs."""

from typing import Annotated

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client, given
from concilium.cli.display import AsJson, print_json, print_lines, print_table

app = typer.Typer()

_JOB_COLUMNS = ["id", "kind", "model", "dataset", "status", "progress", "version", "error"]


@app.command(rich_help_panel=PANEL)
def train(
    model: options.ModelName,
    dataset: options.DatasetName,
    method: Annotated[str | None, typer.Option(help="By default, auto.")] = None,
    param: Annotated[list[str] | None, typer.Option(help="Such as n_members=100.")] = None,
    seed: int | None = None,
    recipe: Annotated[str, typer.Option(help="JSON or @file: the rest of the recipe.")] = "{}",
    promote: options.Promote = False,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Fit, evaluate and store the model's next version."""
    params = options.assignments("param", param) or None
    order = given(dataset=dataset, method=method, params=params, seed=seed, promote=promote)
    _run(model, ("train",), options.json_option("recipe", recipe) | order, wait, as_json)


@app.command(rich_help_panel=PANEL)
def retrain(
    model: options.ModelName,
    promote: options.Promote = False,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Train the served version's recipe on the newest version of its dataset."""
    _run(model, ("retrain",), {"promote": promote}, wait, as_json)


@app.command(rich_help_panel=PANEL)
def prevalence(
    model: options.ModelName,
    version: int,
    share: Annotated[list[str], typer.Option(help="Such as malignant=0.05.")],
    promote: options.Promote = False,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Restate a version, as a new one, for a site whose class shares differ."""
    order = {"prevalence": options.assignments("share", share), "promote": promote}
    _run(model, ("versions", version, "prevalence"), order, wait, as_json)


@app.command(rich_help_panel=PANEL)
def models(model: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False) -> None:
    """List the models, or the versions of one."""
    if model is None:
        return print_table(Client().get("models"), as_json=as_json)
    versions = Client().get("models", model, "versions")
    if as_json:
        return print_json(versions)
    columns = ["version", "served", "method", "dataset", "auroc", "log_loss", "created_at"]
    print_table([each | each["recipe"] | each["metrics"] for each in versions], columns)


@app.command(rich_help_panel=PANEL)
def jobs(as_json: AsJson = False) -> None:
    """List the latest jobs."""
    print_table(Client().get("admin", "jobs", limit=20), _JOB_COLUMNS, as_json)


@app.command(rich_help_panel=PANEL)
def cancel(job: str, as_json: AsJson = False) -> None:
    """Stop a queued or running job."""
    print_table([Client().post("admin", "jobs", job, "cancel")], _JOB_COLUMNS, as_json)


def _run(model: str, path: tuple[object, ...], order: object, wait: bool, as_json: bool) -> None:
    client = Client()
    job = client.post("admin", "models", model, *path, json=order)
    if wait:
        job = client.wait_for(job)
    if as_json:
        print_json(job)
    elif not wait:
        print(f"Queued job {job['id']}.")
    else:
        path = ("models", model, "versions", job["version"])
        state = "served" if client.get(*path)["served"] else "stored, and not served"
        print_lines([f"Version {job['version']} of {model} is {state}."])
        print_lines(client.get(*path, "report")["summary"])
        print_lines(filter(None, [job["note"]]))
