"""The database's tables. Importing any of them declares them all."""

from concilium.storage.rows import access, ehr, records, registry

__all__ = ["access", "ehr", "records", "registry"]
