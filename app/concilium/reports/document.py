"""A report and its model card as one HTML file that needs nothing else."""

from concilium.evaluation.results import Report
from concilium.reports.card import CardText, VersionFacts
from concilium.reports.environment import make_environment

_ENVIRONMENT = make_environment()


def render_report(report: Report, facts: VersionFacts, text: CardText) -> str:
    """The whole document."""
    template = _ENVIRONMENT.get_template("report/document.html")
    return template.render(report=report, facts=facts, text=text)


def render_for_notebook(report: Report) -> str:
    """The report alone, as an element for a notebook's cell."""
    return _ENVIRONMENT.get_template("report/notebook.html").render(report=report)


def stylesheet() -> str:
    """For pages that link to it rather than hold it."""
    return _ENVIRONMENT.get_template("report/style.css").render()
