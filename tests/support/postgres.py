"""A private PostgreSQL server on a free port, and PgBouncer before it."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def find_programs():
    """The folder that holds initdb, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, durable=False, within=None):
        self._programs = find_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="concilium-postgres-", dir=within))
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._fsync = "on" if durable else "off"
        self.port = free_port()

    def __enter__(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def create_database(self, template="template0"):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def frozen(self, pids=None):
        """All of it, or some sessions. The kernel still accepts what is sent to them."""
        first = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        processes = [p for p in (first, *first.children()) if pids is None or p.pid in pids]
        try:
            _each(psutil.Process.suspend, processes)
            yield
        finally:
            _each(psutil.Process.resume, processes)

    @contextmanager
    def pooled(self, database):
        """The database's URL through PgBouncer, which gives each transaction another session."""
        port, settings = free_port(), self._folder / f"{database}.ini"
        settings.write_text(
            f"[databases]\n{database} = host=127.0.0.1 port={self.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([PGBOUNCER, "--quiet", settings], user=self._user) as pooler:
            try:
                while pooler.poll() is None and not _listens(port):
                    time.sleep(0.02)
                yield f"postgresql://test@127.0.0.1:{port}/{database}"
            finally:
                pooler.kill()

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


def _each(act, processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
