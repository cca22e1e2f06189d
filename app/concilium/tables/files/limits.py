"""How large a table may be. docs/datasets.md states the same figures."""

from concilium.errors import TooLarge

MEGABYTE = 1 << 20

MAX_TEXT_BYTES = 256 * MEGABYTE
MAX_WORKBOOK_BYTES = 1024 * MEGABYTE  # a cell takes ten times the room in XML
MAX_ROW_CHARACTERS = 1_000_000
MAX_ROWS = 1_000_000
MAX_LINES = 2_000_000  # with the empty ones, which Excel writes down to row 1,048,576
MAX_COLUMNS = 5_000
MAX_CELLS = 20_000_000
MAX_NAME_CHARACTERS = 300
MAX_CLASSES = 100
MAX_CATEGORIES = 5_000
MAX_CATEGORIES_IN_ALL = 100_000
MAX_CATEGORY_CHARACTERS = 1_000

CONVERTER_MEMORY_BYTES = 2048 * MEGABYTE
CONVERTER_SECONDS = 120


def check_limit(count: int, limit: int, what: str, **where: object) -> None:
    """Refuses a file that has more of `what` than the limit."""
    if count > limit:
        raise TooLarge(f"The file has more than {limit:,} {what}, which is the limit.", **where)
