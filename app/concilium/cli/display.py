"""Tables for people, JSON for scripts."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead.")]

_MOST_FOLDED_ROWS = 500


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_table(
    rows: Sequence[Mapping[str, Any]],
    columns: Sequence[str] = (),
    as_json: bool = False,
    hide_empty: bool = False,
) -> None:
    """With no `columns`, all of them."""
    if as_json:
        return print_json(rows)
    if not rows:
        return print("None.")
    columns = columns or list(rows[0])
    if hide_empty:
        columns = [name for name in columns if any(_cell(name, row.get(name)) for row in rows)]
    header = [printable(column.replace("_", " ")) for column in columns]
    lines = [[_cell(column, row.get(column)) for column in columns] for row in rows]
    console = Console()
    # A pipe has no width, and a folded id cannot be searched for. And folding is slow.
    if not console.is_terminal or len(rows) > _MOST_FOLDED_ROWS:
        widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
        padded = ("   ".join(map(str.ljust, line, widths)).rstrip() for line in (header, *lines))
        return print("", *padded, "", sep="\n")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for line in lines:
        table.add_row(*map(Text, line))
    console.print(table)


def print_lines(lines: Iterable[str], prefix: str = "") -> None:
    for line in lines:
        print(prefix + printable(line))


def print_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    print_lines((warning["message"] for warning in warnings), "Warning: ")


def printable(value: object) -> str:
    """Names come from users' files, and a terminal would obey their control characters."""
    return "".join(letter if letter.isprintable() else " " for letter in str(value))


def _cell(column: str, value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.3f}"
        case {"value": float(middle), "low": float(low), "high": float(high)}:
            return f"{middle:.3f} ({low:.3f} to {high:.3f})"
        case dict():
            return printable(", ".join(f"{name}: {item}" for name, item in value.items()))
        case list():
            return printable(", ".join(map(str, value)))
        case str() if column == "at" or column.endswith(("_at", "_since")):
            return value[:16].replace("T", " ")
    return printable(value)
