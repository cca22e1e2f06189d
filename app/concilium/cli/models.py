"""Commands that make versions, list them and their jobs, and ask one for an answer."""

from typing import Annotated, Any

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client, given
from concilium.cli.display import AsJson, print_json, print_lines, print_table
from concilium.cli.evidence import (
    DatasetVersion,
    Features,
    MaxTests,
    Validation,
    print_result,
    recipe_from,
)
from concilium.cli.versions import IfServed
from concilium.errors import InvalidInput

app = typer.Typer()

_JOB_COLUMNS = [
    *("id", "purpose", "model", "method", "params", "dataset"),
    *("status", "progress", "version", "error"),
]
_VERSION_COLUMNS = [
    *("version", "served", "approval", "provenance", "method", "dataset"),
    *("auroc", "log_loss", "validated_auroc", "created_at"),
]
_FEATURE_COLUMNS = ["name", "type", "unit", "min", "max", "categories", "test", "cost"]


@app.command(rich_help_panel=PANEL)
def train(
    model: options.ModelName,
    dataset: options.DatasetName,
    dataset_version: DatasetVersion = None,
    method: Annotated[str | None, typer.Option(help="By default, auto.")] = None,
    param: Annotated[list[str] | None, typer.Option(help="Such as n_members=100.")] = None,
    seed: int | None = None,
    validation: Validation = None,
    feature: Features = None,
    max_tests: MaxTests = None,
    subgroup: Annotated[list[str] | None, typer.Option(help="Report by this column.")] = None,
    score: Annotated[
        list[str] | None, typer.Option(help="Compare with the existing score in this column.")
    ] = None,
    recipe: Annotated[str, typer.Option(help="JSON or @file: the rest of the recipe.")] = "{}",
    promote: options.Promote = False,
    if_served: IfServed = None,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Fit, evaluate and store the model's next version."""
    order = recipe_from("recipe", recipe) | given(
        dataset=dataset,
        dataset_version=dataset_version,
        method=method,
        params=options.assignments("param", param) or None,
        seed=seed,
        validation=validation,
        features=feature,
        max_tests=max_tests,
        subgroups=subgroup,
        scores=score,
        promote=promote,
    )
    _run(model, ("train",), order, if_served, wait, as_json)


@app.command(rich_help_panel=PANEL)
def retrain(
    model: options.ModelName,
    promote: options.Promote = False,
    if_served: IfServed = None,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Train the served version's recipe on the newest version of its dataset."""
    _run(model, ("retrain",), {"promote": promote}, if_served, wait, as_json)


@app.command(rich_help_panel=PANEL)
def prevalence(
    model: options.ModelName,
    version: int,
    share: Annotated[list[str], typer.Option(help="Such as malignant=0.05.")],
    promote: options.Promote = False,
    if_served: IfServed = None,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Restate a version, as a new one, for a site whose class shares differ."""
    order = {"prevalence": options.assignments("share", share), "promote": promote}
    _run(model, ("versions", version, "prevalence"), order, if_served, wait, as_json)


@app.command(rich_help_panel=PANEL)
def recalibrate(
    model: options.ModelName,
    version: int,
    dataset: Annotated[str | None, typer.Option(help="A dataset of local patients.")] = None,
    dataset_version: DatasetVersion = None,
    confirmed_cases: Annotated[
        bool, typer.Option("--confirmed-cases", help="Use those instead of a dataset.")
    ] = False,
    promote: options.Promote = False,
    if_served: IfServed = None,
    wait: options.Wait = True,
    as_json: AsJson = False,
) -> None:
    """Fit a version's probabilities, sets and threshold to local patients, as a new version."""
    order = given(
        dataset=dataset,
        dataset_version=dataset_version,
        confirmed_cases=confirmed_cases,
        promote=promote,
    )
    _run(model, ("versions", version, "recalibrate"), order, if_served, wait, as_json)


@app.command(rich_help_panel=PANEL)
def models(model: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False) -> None:
    """List the models, or the versions of one."""
    if model is None:
        return print_table(Client().get("models"), as_json=as_json)
    versions = Client().get("models", model, "versions")
    if as_json:
        return print_json(versions)
    print_table(list(map(_version_line, versions)), _VERSION_COLUMNS, hide_empty=True)


@app.command(rich_help_panel=PANEL)
def status(model: options.ModelName, as_json: AsJson = False) -> None:
    """Show what is served and since when, and what a rollback would serve."""
    state = Client().get("admin", "models", model)
    print_json(state) if as_json else print_table([state])


@app.command(rich_help_panel=PANEL)
def describe(
    model: options.ModelName, version: options.Version = None, as_json: AsJson = False
) -> None:
    """Show the classes, and the features that a case must hold."""
    described = Client().get("models", model, version=version)
    if as_json:
        return print_json(described)
    print_lines([f"{model}, version {described['version']}: {', '.join(described['classes'])}"])
    print_table(described["features"], _FEATURE_COLUMNS, hide_empty=True)


@app.command(rich_help_panel=PANEL)
def predict(
    model: options.ModelName,
    file: Annotated[
        typer.FileBinaryRead, typer.Argument(help="The request's JSON; - for standard input.")
    ],
    batch: Annotated[bool, typer.Option("--batch", help='It holds {"cases": [...]}.')] = False,
    fhir: Annotated[bool, typer.Option("--fhir", help="It holds a patient's Bundle.")] = False,
    as_of: Annotated[str | None, typer.Option(help="With --fhir; by default, now.")] = None,
    version: options.Version = None,
) -> None:
    """Print the whole answer to a case, as JSON."""
    if (batch and fhir) or (as_of and not fhir):
        raise InvalidInput("--batch cannot go with --fhir, and --as-of needs it.")
    form = ["batch"] if batch else ["fhir"] if fhir else []
    answer = Client().post(
        *("models", model, "predict", *form),
        content=file.read(),
        params=given(version=version, as_of=as_of),
        headers={"Content-Type": "application/json"},
    )
    print_json(answer)
    if refused := sum("error" in result for result in answer.get("results", [])):
        raise InvalidInput(f"Cases refused: {refused:,}. Each has an `error` that says why.")


@app.command(rich_help_panel=PANEL)
def jobs(
    job: Annotated[str | None, typer.Argument(help="Follow this one to its end.")] = None,
    model: Annotated[str | None, typer.Option(help="List this model's only.")] = None,
    limit: int = 20,
    as_json: AsJson = False,
) -> None:
    """List the latest jobs, or show what one of them found."""
    client = Client()
    if job is None:
        return _print_jobs(client.get("admin", "jobs", model=model, limit=limit), as_json)
    # Whoever only watches a job must not cancel it by leaving.
    finished = client.wait_for(client.get("admin", "jobs", job), cancel_on_interrupt=False)
    print_json(finished) if as_json else print_result(client, finished)


@app.command(rich_help_panel=PANEL)
def cancel(job: str, as_json: AsJson = False) -> None:
    """Stop a queued or running job."""
    _print_jobs([Client().post("admin", "jobs", job, "cancel")], as_json)


def _run(
    model: str,
    path: tuple[object, ...],
    order: object,
    if_served: int | None,
    wait: bool,
    as_json: bool,
) -> None:
    client = Client()
    job = client.post(
        "admin", "models", model, *path, json=order, params=given(if_served=if_served)
    )
    if wait:
        job = client.wait_for(job)
    if as_json:
        print_json(job)
    elif wait:
        print_result(client, job)
    else:
        print(f"Queued job {job['id']}.")


def _version_line(version: dict[str, Any]) -> dict[str, Any]:
    approval = (
        "approved" if version["approval"] else "awaited" if version["awaits_approval"] else None
    )
    validated = {
        each["dataset"]: f"{each['metrics']['auroc']['value']:.3f}"
        for each in version["validations"]
        if "auroc" in each["metrics"]
    }
    brief = {"approval": approval, "validated_auroc": validated}
    return {**version, **version["recipe"], **version["metrics"], **brief}


def _print_jobs(found: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        return print_json(found)
    for job in found:
        job["method"] = [recipe["method"] for recipe in job["recipes"]]
        job["params"] = job["recipes"][0]["params"] if len(job["recipes"]) == 1 else None
    print_table(found, _JOB_COLUMNS, hide_empty=True)
