"""Settings that an operator writes as a JSON file."""

from codecs import BOM_UTF8
from pathlib import Path

from concilium.errors import InvalidInput
from concilium.services.parsing import Parsed, parse


def read_setting(kind: type[Parsed], file: Path | None, variable: str) -> Parsed | None:
    """None if `variable` names no file. An error names the variable, and never quotes a value."""
    try:
        return parse(kind, file.read_bytes().removeprefix(BOM_UTF8)) if file else None
    except InvalidInput as error:
        raise InvalidInput(f"{variable}: {error.message}") from None
    except OSError as error:
        raise InvalidInput(f"{variable}: {error.strerror}.") from None
