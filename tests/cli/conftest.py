"""Any command, run in this process against the application of `clinic`."""

import json
import logging
import sys
from types import SimpleNamespace
from typing import NamedTuple

import httpx2
import pytest

from concilium.cli import client
from concilium.cli.main import main
from tests.support.clinic import ok


class Ran(NamedTuple):
    code: int
    out: str
    err: str


class CommandLine:
    """`cli("jobs")` gives the exit code and both streams; the methods also check the code."""

    def __init__(self, monkeypatch, capsys):
        self._monkeypatch = monkeypatch
        self._capsys = capsys

    def __call__(self, *arguments):
        self._capsys.readouterr()
        self._monkeypatch.setattr(sys, "argv", ["concilium", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code or 0, *self._capsys.readouterr())

    def ok(self, *arguments):
        """What a command that succeeds prints."""
        ran = self(*arguments)
        assert ran.code == 0, ran.err
        return ran.out

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--json"))

    def fails(self, *arguments):
        """What a command that exits with 1 prints on standard error."""
        ran = self(*arguments)
        assert ran.code == 1, ran
        return ran.err

    def use_key(self, key):
        self._monkeypatch.setenv("CONCILIUM_KEY", key)


@pytest.fixture
def backend():
    return "sqlite"


@pytest.fixture
def cli(clinic, services, monkeypatch, capsys, tmp_path):
    """With the admin's key, in the folder `tmp_path`. Jobs run when a command waits for them."""

    def forward(request):
        answer = clinic.http.request(
            request.method, request.url, headers=request.headers, content=request.content
        )
        return httpx2.Response(answer.status_code, headers=answer.headers, content=answer.content)

    def work(_seconds):
        for job in reversed(ok(clinic.http.get("/v1/admin/jobs", params={"status": "queued"}))):
            clinic.finish(job)

    def connect(**options):
        return real_client(**options, transport=httpx2.MockTransport(forward))

    real_client = httpx2.Client
    monkeypatch.setattr(httpx2, "Client", connect)
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=work))
    # The server's commands point the root logger at a stream that ends with the test.
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setenv("CONCILIUM_URL", str(clinic.http.base_url))
    monkeypatch.setenv("CONCILIUM_HOME", str(services.settings.home))
    monkeypatch.chdir(tmp_path)
    command_line = CommandLine(monkeypatch, capsys)
    command_line.use_key(clinic.http.headers["Authorization"].removeprefix("Bearer "))
    return command_line
