import json

import pytest

from tests.support.clinic import CASE


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_files_warnings_come_in_a_header_that_any_proxy_passes(served):
    def header(*extra):
        lines = [[*CASE, *extra], [*map(str, CASE.values()), *"1" * len(extra)]]
        file = "\n".join(map(",".join, lines)).encode()
        response = served.http.post("/v1/models/liver/predict/file", files={"file": file})
        assert response.headers["X-Refused-Rows"] == "0"
        return response.headers.get("X-Warnings")

    assert header() is None
    [warning] = json.loads(header("größe"))
    assert (warning["code"], "größe" in warning["message"]) == ("unused_columns", True)
    long = header(*("🩺" * 200 + str(n) for n in range(30)))
    assert (long.isascii(), len(long) <= 3000) == (True, True)
    assert json.loads(long)[0]["code"] == "unused_columns"
