"""The data scientist's commands call the API, so they work from any machine and are audited."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from concilium.errors import ConciliumError, Unauthenticated, Unavailable
from concilium.private_files import drafting

if TYPE_CHECKING:
    import httpx2

PANEL = "From anywhere, with CONCILIUM_URL and CONCILIUM_KEY"
POLL_SECONDS = 0.25

Steps = tuple[object, ...]  # A path below /v1.


class Client:
    def __init__(self) -> None:
        import httpx2

        self._url = os.environ.get("CONCILIUM_URL") or "http://127.0.0.1:8000"
        self._http = httpx2.Client(
            base_url=self._url,
            headers={"Authorization": f"Bearer {_key()}"},
            timeout=httpx2.Timeout(3600, connect=10),
        )

    def get(self, *path: object, **query: object) -> Any:
        return self.send("GET", path, params=given(**query)).json()

    def post(self, *path: object, **request: Any) -> Any:
        return self.send("POST", path, **request).json()

    def send(self, method: str, path: Steps, **request: Any) -> "httpx2.Response":
        with self._exchange(method, path, **request) as response:
            response.read()
            return response

    def upload(
        self, path: Steps, file: Path, form: object, query: object = None
    ) -> "httpx2.Response":
        with file.open("rb") as content:
            return self.send("POST", path, data=form, params=query, files={"file": content})

    def download(self, path: Steps, file: Path, query: object = None) -> None:
        """The file appears only once it is whole, and only its owner may read it."""
        with (
            self._exchange("GET", path, params=query) as response,
            drafting(file) as draft,
            draft.open("wb") as output,
        ):
            output.writelines(response.iter_bytes())
        print(f"Saved {file}.", file=sys.stderr)

    @contextmanager
    def _exchange(self, method: str, path: Steps, **request: Any) -> Iterator["httpx2.Response"]:
        import httpx2

        address = "/".join(["/v1", *(quote(str(step), safe="") for step in path)])
        try:
            with self._http.stream(method, address, **request) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx2.TransportError as error:
            raise Unavailable(f"No answer from {self._url} (CONCILIUM_URL): {error}") from None

    def wait_for(self, job: dict[str, Any], cancel_on_interrupt: bool = True) -> dict[str, Any]:
        """Follow the job with a progress bar until it succeeds."""
        stage = TextColumn("{task.description}", markup=False)
        columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage)
        console = Console(stderr=True)
        with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
            bar = progress.add_task("", total=1)
            try:
                while job["status"] in ("queued", "running"):
                    time.sleep(POLL_SECONDS)
                    job = self.get("admin", "jobs", job["id"])
                    description = job["stage"] or job["status"]
                    progress.update(bar, completed=job["progress"], description=description)
            except KeyboardInterrupt:
                if not cancel_on_interrupt:
                    raise
                job = self.post("admin", "jobs", job["id"], "cancel")
        if job["status"] != "succeeded":
            raise ConciliumError(job["error"] or f"Job {job['id']} was {job['status']}.")
        return job


def _refusal(response: "httpx2.Response") -> ConciliumError:
    response.read()
    media_type, detail = response.headers.get("content-type", ""), response.reason_phrase
    if "problem+json" in media_type:
        detail = response.json()["detail"]
    elif "fhir+json" in media_type:
        detail = " ".join(issue["diagnostics"] for issue in response.json()["issue"])
    return ConciliumError(f"{detail} (HTTP {response.status_code})")


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _key() -> str:
    file = os.environ.get("CONCILIUM_KEY_FILE")
    key = (Path(file).read_text() if file else os.environ.get("CONCILIUM_KEY", "")).strip()
    if not (key.isascii() and key.isidentifier()):
        raise Unauthenticated(
            "Set CONCILIUM_KEY or CONCILIUM_KEY_FILE to a key. On the server, make one with: "
            "concilium keys create --role admin --name NAME"
        )
    return key
