"""The real command, in real processes."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress

import httpx2
import psutil

from concilium.services.access.keys import KeyRequest, Keys
from concilium.settings import Settings
from concilium.storage.database import Database
from concilium.storage.migrate import migrate
from tests.support.clinic import Clinic, bearer, eventually

COMMAND = [sys.executable, "-m", "concilium"]


class Site:
    """One installation: its settings, and the processes started on it."""

    def __init__(self, home, database_url=None):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CONCILIUM_")}
        self.home = home
        self.settings = Settings(home=home, database_url=database_url)
        self.environment = inherited | {
            "CONCILIUM_HOME": str(home),
            "CONCILIUM_DATABASE_URL": database_url or "",
        }
        self._cleanup = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def run(self, *arguments, **environment):
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment | environment, capture_output=True, text=True, timeout=200
        )

    def start(self, *arguments, prefix=(), **environment):
        return self._spawn([*prefix, *COMMAND, *arguments], environment)

    def python(self, code):
        return self._spawn([sys.executable, "-c", code], {})

    def _spawn(self, command, environment):
        log = self.home / f"{uuid.uuid4().hex}.log"
        process = Process(command, self.environment | environment, log)
        self._cleanup.callback(process.kill_tree)
        return process

    def serve(self, *arguments, **options):
        """The API alone, on a free port."""
        return self.start("serve", "--port", "0", "--no-worker", *arguments, **options)

    @contextmanager
    def database(self):
        database = Database(self.settings)
        try:
            yield database
        finally:
            database.engine.dispose()

    def admin_key(self):
        with self.database() as database:
            migrate(database)
            return Keys(database).create(KeyRequest(name="test", role="admin"), "test").key

    def clinic(self, server, key, **options):
        http = httpx2.Client(base_url=server.address, headers=bearer(key), timeout=60, **options)
        return Clinic(self._cleanup.enter_context(http))


class Process(subprocess.Popen):
    def __init__(self, command, environment, log):
        self.log = log
        with log.open("wb") as output:
            super().__init__(command, env=environment, stdout=output, stderr=output)

    def events(self, name):
        lines = self.log.read_text().splitlines(keepends=True)
        logged = (json.loads(line) for line in lines if line[0] == "{" and line[-1] == "\n")
        return [event for event in logged if event["event"] == name]

    def wait_for(self, name):
        eventually(lambda: self.events(name) or self.poll() is not None)
        assert self.events(name), self.log.read_text()
        return self.events(name)[0]

    @property
    def address(self):
        return self.wait_for("listening")["address"]

    def descendants(self):
        return psutil.Process(self.pid).children(recursive=True)

    def kill_tree(self):
        if self.poll() is None:
            for process in [*self.descendants(), self]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.wait()


def all_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))
