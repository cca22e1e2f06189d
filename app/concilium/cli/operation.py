"""Commands that run on the server, straight against its database."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from concilium.errors import Unavailable

if TYPE_CHECKING:
    from concilium.storage.database import Database

PANEL = "On the server"

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    processes: Annotated[int, typer.Option(min=1, max=64, help="API processes.")] = 1,
    worker: Annotated[bool, typer.Option(help="Also run a training worker.")] = True,
    demo: Annotated[bool, typer.Option("--demo", help="Train a model and print a call.")] = False,
) -> None:
    """Migrate, then run the API, the console and one training worker."""
    from concilium.server import serve
    from concilium.settings import read_settings

    serve.serve(read_settings(), host, port, processes, worker, demo)


@app.command(rich_help_panel=PANEL)
def worker() -> None:
    """Migrate, then run a training worker alone."""
    from concilium.settings import read_settings
    from concilium.worker.main import run_worker

    migrated_database()
    run_worker(read_settings())


@app.command(rich_help_panel=PANEL)
def migrate() -> None:
    """Create the database, or bring it up to date."""
    migrated_database()
    print("The database is up to date.")


@app.command(rich_help_panel=PANEL)
def backup(file: Annotated[Path, typer.Argument(help="A new file, for its owner alone.")]) -> None:
    """Copy the whole database, as it is at one moment. The service may keep running."""
    from concilium.settings import read_settings
    from concilium.storage.backup import back_up

    back_up(read_settings(), file)
    print(f"Saved {file} ({file.stat().st_size / 2**20:,.1f} MB). It holds patients' values.")


@app.command(rich_help_panel=PANEL)
def health(port: int = 8000) -> None:
    """Succeed if the server on this machine is ready. For containers' health checks."""
    import httpx2

    scheme = "https" if os.environ.get("CONCILIUM_TLS_CERTIFICATE") else "http"
    try:
        # The certificate names the public host, not the loopback address, and nothing is sent.
        address = f"{scheme}://127.0.0.1:{port}/readyz"
        httpx2.get(address, verify=False, trust_env=False).raise_for_status()
    except httpx2.HTTPError as error:
        raise Unavailable(f"Not ready: {error}") from None
    print("Ready.")


def migrated_database() -> "Database":
    from concilium.logs import configure_logs
    from concilium.settings import read_settings
    from concilium.storage import database, migrate

    settings = read_settings()
    configure_logs(settings.log_level)
    opened = database.Database(settings)
    migrate.migrate(opened)
    return opened
