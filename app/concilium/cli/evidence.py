"""Commands that show how good a model is."""

from typing import Annotated, Any, Literal

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client, Steps, given
from concilium.cli.display import AsJson, print_json, print_lines, print_table, print_warnings
from concilium.errors import InvalidInput, NotFound

app = typer.Typer()

FEATURES_SHOWN = 10

Newest = Annotated[int | None, typer.Option(help="By default, the newest version.")]
DatasetVersion = Annotated[int | None, typer.Option(help="By default, the dataset's newest.")]
Validation = Annotated[
    Literal["site", "time", "random"] | None,
    typer.Option(help="What to hold out. By default, the first that the dataset allows."),
]
Features = Annotated[list[str] | None, typer.Option(help="Learn from these features only.")]
MaxTests = Annotated[int | None, typer.Option(help="Learn from the best so many tests.")]


@app.command(rich_help_panel=PANEL)
def report(
    model: options.ModelName,
    version: Newest = None,
    validation: Annotated[
        str | None, typer.Option(help="Show this validation, by the id that the report lists.")
    ] = None,
    html: options.Html = None,
    as_json: AsJson = False,
) -> None:
    """Show a version's report, with its validations in brief."""
    client = Client()
    version = version or _newest(client, model)
    path: Steps = ("models", model, "versions", version)
    title = f"{model}, version {version}"
    if provenance := client.get(*path)["provenance"]:
        title += f" ({', '.join(provenance)})"
    if validation:
        path = (*path, "validations", validation)
    if html:
        client.download((*path, "report.html"), html)
    found = client.get(*path) if validation else client.get(*path, "report")
    print_json(found) if as_json else _print_report(title, found)


@app.command(rich_help_panel=PANEL)
def suitable(model: options.ModelName, version: Newest = None, as_json: AsJson = False) -> None:
    """List the datasets that could validate or recalibrate a version."""
    client = Client()
    path = ("admin", "models", model, "versions", version or _newest(client, model), "datasets")
    print_table(client.get(*path), ["name", "version", "rows", "classes"], as_json)


@app.command(rich_help_panel=PANEL)
def validate(
    model: options.ModelName,
    dataset: options.DatasetName,
    dataset_version: DatasetVersion = None,
    version: Newest = None,
    html: options.Html = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate a stored version on another dataset."""
    client = Client()
    path = ("admin", "models", model, "versions", version or _newest(client, model), "validate")
    order = given(dataset=dataset, dataset_version=dataset_version)
    job = client.wait_for(client.post(*path, json=order))
    if html:
        client.download(("admin", "validations", job["id"], "report.html"), html)
    if as_json:
        return print_json(client.get("admin", "validations", job["id"]))
    print_result(client, job)


@app.command(rich_help_panel=PANEL)
def compare(
    recipes: Annotated[list[str], typer.Argument(help="Methods' names, or recipes as JSON.")],
    dataset: options.DatasetName,
    dataset_version: DatasetVersion = None,
    validation: Validation = None,
    feature: Features = None,
    max_tests: MaxTests = None,
    as_json: AsJson = False,
) -> None:
    """Test several recipes on the same folds, and set each against the first.

    The options apply to each recipe that does not say otherwise.
    """
    shared = given(validation=validation, features=feature, max_tests=max_tests)
    parsed = [
        shared | ({"method": text} if text.isidentifier() else recipe_from("recipes", text))
        for text in recipes
    ]
    client = Client()
    order = given(dataset=dataset, dataset_version=dataset_version, recipes=parsed)
    job = client.wait_for(client.post("admin", "comparisons", json=order))
    if as_json:
        return print_json(client.get("admin", "comparisons", job["id"]))
    print_result(client, job)


def recipe_from(option: str, text: str) -> dict[str, Any]:
    """A recipe, or part of one, from JSON or @file."""
    recipe = options.json_option(option, text)
    if not isinstance(recipe, dict):
        raise InvalidInput(f'--{option} takes a JSON object, such as {{"method": "bagging"}}.')
    return recipe


def print_result(client: Client, job: dict[str, Any]) -> None:
    """What a job that has succeeded made or found."""
    if job["kind"] == "compare":
        _print_comparison(client.get("admin", "comparisons", job["id"]))
    elif job["kind"] == "validate":
        title = f"{job['model']}, version {job['version']}, on {job['dataset']}"
        _print_report(title, client.get("admin", "validations", job["id"]))
    else:
        path = ("models", job["model"], "versions", job["version"])
        version = client.get(*path)
        state = "served" if version["served"] else "stored, and not served"
        print_lines([f"Version {job['version']} of {job['model']} is {state}."])
        found = client.get(*path, "report")
        print_lines(found["summary"])
        said = " ".join(found["summary"])
        print_warnings(each for each in found["warnings"] if each["message"] not in said)
        print_lines(filter(None, [job["note"]]))
        print_lines(version["gate"]["notes"] if version["gate"] else [], "Note: ")


def _newest(client: Client, model: str) -> int:
    versions: list[int] = [each["version"] for each in client.get("models", model, "versions")]
    if not versions:
        raise NotFound(f"Model '{model}' has no versions.")
    return max(versions)


def _print_comparison(comparison: dict[str, Any]) -> None:
    print_lines(comparison["summary"])
    rows = [
        entry | entry["metrics"] | {"log_loss_difference": entry["differences"].get("log_loss")}
        for entry in comparison["entries"]
    ]
    print_table(rows, ["name", "auroc", "log_loss", "log_loss_difference", "verdict"])


def _print_report(title: str, report: dict[str, Any]) -> None:
    print_lines([title, "", *report["summary"]])
    logistic = report["baseline"]["metrics"] if report["baseline"] else {}
    metrics = [
        {"metric": name, "model (95% interval)": estimate, "logistic model": logistic.get(name)}
        for name, estimate in report["metrics"].items()
    ]
    print_table(metrics, hide_empty=True)
    if sites := [site | site["metrics"] for site in report["sites"]]:
        print_table(sites, ["site", "rows", "auroc", "observed_to_expected"])
    validations = [
        {"validated on": each["dataset"], "id": each["job"], **each["design"], **each["metrics"]}
        for each in report.get("validations", [])
    ]
    if validations:
        print_table(validations, ["validated on", "rows", "auroc", "log_loss", "id"])
    print_table(report["classes"], ["name", "rows", "sensitivity", "specificity", "ppv"])
    leading = report["importance"][:FEATURES_SHOWN]
    print_table([{"feature": each["feature"], "importance": each["value"]} for each in leading])
    print_warnings(report["warnings"])
    print_lines(report["notes"], "Note: ")
