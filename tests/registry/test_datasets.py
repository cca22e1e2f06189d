import pytest

from concilium.errors import Conflict
from concilium.tables.registration import prepare_dataset
from concilium.tables.schema import DatasetOptions
from tests.support.clinic import table


def test_no_version_is_built_on_a_table_that_was_replaced_meanwhile(clinic, services):
    clinic.register()
    derived = prepare_dataset(table(93), DatasetOptions(target="diagnosis"))
    clinic.register(table(seed=1))
    with pytest.raises(Conflict, match="is now 2, not 1"):
        services.datasets.store("liver", derived, "test", [], builds_on=1)
    assert services.datasets.store("liver", derived, "test", [], builds_on=2).version == 3
