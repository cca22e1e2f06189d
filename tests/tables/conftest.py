import csv
import io

import numpy as np
import openpyxl
import pytest

from concilium.errors import InvalidInput
from concilium.tables.registration import prepare_dataset
from concilium.tables.schema import DatasetOptions


class Files:
    """Writes rows as files, and registers them."""

    @staticmethod
    def csv(rows, encoding="utf-8", **dialect):
        stream = io.StringIO()
        csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows(rows)
        return stream.getvalue().encode(encoding)

    @staticmethod
    def xlsx(edit=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(stream := io.BytesIO())
        return stream.getvalue()

    @staticmethod
    def table(rows=60, **columns):
        """The columns, each repeated to length, beside a measurement and a target."""
        noise = np.random.default_rng(0).normal(50, 10, rows).round(2).tolist()
        columns = {"noise": noise, "target": ["ill", "well"]} | columns
        body = [[cells[at % len(cells)] for cells in columns.values()] for at in range(rows)]
        return [list(columns), *body]

    def prepare(self, content, **options):
        content = content if isinstance(content, bytes) else self.csv(content)
        return prepare_dataset(content, DatasetOptions(**{"target": "target"} | options))

    def refusal(self, content, error=InvalidInput, **options):
        with pytest.raises(error) as raised:
            self.prepare(content, **options)
        return raised.value

    def warnings(self, content, **options):
        warnings = self.prepare(content, **options).review.warnings
        return {(notice.code, notice.feature): notice.message for notice in warnings}


@pytest.fixture(scope="session")
def files():
    return Files()


@pytest.fixture
def clinic():
    """Forty synthetic patients, header first."""
    rng = np.random.default_rng(1)
    rows = [["âge", "gravity", "platelets", "excess", "symptom", "target"]]
    for at in range(40):
        rows.append(
            [
                int(rng.integers(20, 90)),
                [1.005, 1.015, 1.025][at % 3],
                int(rng.integers(150, 450)) * 1000,
                None if at % 7 == 3 else round(float(rng.normal()) * 3, 1) or 0.5,
                ["None", "cough", "chest pain", "cough"][at % 4],
                ["ill", "well"][at % 2],
            ]
        )
    return rows
