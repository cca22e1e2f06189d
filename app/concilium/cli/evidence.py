"""Commands that show how good a model is."""

from typing import Annotated

import typer

from concilium.cli import options
from concilium.cli.client import PANEL, Client
from concilium.cli.display import AsJson, print_json, print_lines, print_table, print_warnings
from concilium.errors import NotFound

app = typer.Typer()

FEATURES_SHOWN = 10

Newest = Annotated[int | None, typer.Option(help="By default, the newest version.")]


@app.command(rich_help_panel=PANEL)
def report(
    model: options.ModelName,
    version: Newest = None,
    html: options.Html = None,
    as_json: AsJson = False,
) -> None:
    """Show a version's cross-validated report."""
    client = Client()
    path = ("models", model, "versions", version or _newest(client, model))
    if html:
        client.download((*path, "report.html"), html)
    _show(f"{model}, version {path[-1]}", client, (*path, "report"), as_json)


@app.command(rich_help_panel=PANEL)
def validate(
    model: options.ModelName,
    dataset: options.DatasetName,
    version: Newest = None,
    html: options.Html = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate a stored version on another dataset."""
    client = Client()
    version = version or _newest(client, model)
    order = {"dataset": dataset}
    job = client.post("admin", "models", model, "versions", version, "validate", json=order)
    path = ("admin", "validations", client.wait_for(job)["id"])
    if html:
        client.download((*path, "report.html"), html)
    _show(f"{model}, version {version}, on {dataset}", client, path, as_json)


@app.command(rich_help_panel=PANEL)
def compare(
    recipes: Annotated[list[str], typer.Argument(help="Methods' names, or recipes as JSON.")],
    dataset: options.DatasetName,
    as_json: AsJson = False,
) -> None:
    """Cross-validate several methods on the same folds, and set each against the first."""
    client = Client()
    parsed = [
        {"method": text} if text.isidentifier() else options.json_option("recipes", text)
        for text in recipes
    ]
    job = client.post("admin", "comparisons", json={"dataset": dataset, "recipes": parsed})
    comparison = client.get("admin", "comparisons", client.wait_for(job)["id"])
    if as_json:
        return print_json(comparison)
    print_lines(comparison["summary"])
    rows = [
        entry | entry["metrics"] | {"log_loss_difference": entry["differences"].get("log_loss")}
        for entry in comparison["entries"]
    ]
    print_table(rows, ["name", "auroc", "log_loss", "log_loss_difference", "verdict"])


def _newest(client: Client, model: str) -> int:
    versions: list[int] = [each["version"] for each in client.get("models", model, "versions")]
    if not versions:
        raise NotFound(f"Model '{model}' has no versions.")
    return max(versions)


def _show(title: str, client: Client, path: tuple[object, ...], as_json: bool) -> None:
    report = client.get(*path)
    if as_json:
        return print_json(report)
    print_lines([title, "", *report["summary"]])
    logistic = report["baseline"]["metrics"] if report["baseline"] else {}
    metrics = [
        {"metric": name, "model (95% interval)": estimate, "plain logistic": logistic.get(name)}
        for name, estimate in report["metrics"].items()
    ]
    print_table(metrics, list(metrics[0])[: 3 if logistic else 2])
    print_table(report["classes"], ["name", "rows", "sensitivity", "specificity", "ppv"])
    leading = report["importance"][:FEATURES_SHOWN]
    print_table([{"feature": each["feature"], "importance": each["value"]} for each in leading])
    print_warnings(report["warnings"])
    print_lines(report["notes"], "Note: ")
