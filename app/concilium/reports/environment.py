"""The Jinja environment that the templates under `report/` need."""

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from concilium.evaluation.report import wording
from concilium.evaluation.report.demographics import demographic
from concilium.reports import plots
from concilium.reports.card import CardText


def make_environment(*loaders: BaseLoader) -> Environment:
    """Templates from `loaders` may import and include those of the report."""
    environment = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("concilium.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=wording.number,
        percent=wording.percent,
        quoted=wording.quoted,
        along=plots.along,
        breakable=_breakable,
        with_code=_with_code,
    )
    environment.globals.update(
        plots=plots,
        describe_gap=wording.describe_gap,
        card_fields=CardText.model_fields,
        demographic=demographic,
    )
    return environment


def _with_code(message: str) -> Markup:
    """Messages put the names of options in backticks. `format` and `join` escape the parts."""
    parts = message.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(message)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if at % 2 else part for at, part in enumerate(parts))


def _breakable(name: str) -> Markup:
    """Let a long name wrap at its underscores. `join` escapes the parts."""
    return Markup("_<wbr>").join(name.split("_"))
