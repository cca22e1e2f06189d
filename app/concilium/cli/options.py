"""Arguments and options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from concilium.errors import InvalidInput

ModelName = Annotated[str, typer.Argument(help="The model's name.")]
DatasetName = Annotated[str, typer.Option(help="A registered dataset.")]
Version = Annotated[int | None, typer.Option(help="By default, the served version.")]
Promote = Annotated[bool, typer.Option("--promote", help="Serve it once it is trained.")]
Wait = Annotated[bool, typer.Option(help="Follow the job to its end.")]
Html = Annotated[Path | None, typer.Option(help="Also save the printable report here.")]
TableFile = Annotated[
    Path,
    typer.Argument(
        exists=True, dir_okay=False, help="CSV, TSV, Excel, Parquet, SPSS, Stata, SAS or ARFF."
    ),
]


Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet.")]
Read = Annotated[
    list[str] | None,
    typer.Option(
        help="NAME=VALUE, if the file is ambiguous: encoding, delimiter, decimal, date_order, "
        "header_row, skip_rows or pad_rows."
    ),
]


def reading(sheet: str | None, pairs: list[str] | None) -> dict[str, Any]:
    """--sheet and --read as the fields of a form."""
    return assignments("read", pairs) | ({"sheet": sheet} if sheet else {})


def json_option(name: str, text: str | None) -> Any:
    """JSON as typed, or from a file given as @path."""
    if text is None:
        return None
    try:
        return json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except ValueError as error:
        raise InvalidInput(f"--{name} is not JSON: {error}.") from None


def assignments(name: str, pairs: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs. A value that is not JSON is text, so that `member=knn` needs no quotes."""
    values = {}
    for pair in pairs or []:
        key, equals, text = pair.rpartition("=")
        if not equals:
            raise InvalidInput(f"--{name} takes NAME=VALUE, not '{pair}'.")
        try:
            values[key] = json.loads(text)
        except ValueError:
            values[key] = text
    return values
