"""Datasets, and the upload that is reviewed before it is stored."""

from starlette.responses import Response

from concilium.console.forms.upload import Upload
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.errors import ConciliumError

pages = Pages()
_DATASET = "/datasets/{dataset}/versions/{version}"


@pages.get("/datasets", needs="read_work")
def list_datasets(visit: Visit) -> Response:
    """Every version of every dataset."""
    return visit.page("datasets/list.html", datasets=visit.use.datasets.all())


@pages.get(_DATASET, needs="read_work")
def show_dataset(visit: Visit, dataset: str, version: int) -> Response:
    """Its classes, columns and options, and what the checks found."""
    described = visit.use.datasets.describe(dataset, version)
    return visit.page("datasets/dataset.html", dataset=described)


@pages.post(f"{_DATASET}/delete", needs="build", retry=show_dataset, unsaved="Nothing was deleted.")
def delete_dataset(visit: Visit, dataset: str, version: int) -> Response:
    """One version."""
    visit.use.datasets.delete(dataset, version, visit.actor)
    return go_to("/datasets")


# The gateway lets a large body through to a path that ends in /file.
@pages.get("/upload/file", needs="build")
def upload_form(visit: Visit) -> Response:
    """The first step: choosing a file."""
    return visit.page("datasets/upload.html", upload=None)


@pages.post(
    "/upload/file",
    needs="build",
    retry=upload_form,
    unsaved="The table was not registered, and the choices of its review were not saved.",
)
def review_or_register(visit: Visit) -> Response:
    """The file comes again with every step, so that the server need not keep it."""
    upload, datasets = Upload(visit.form), visit.use.datasets
    content = upload.file.content
    known = {dataset.name for dataset in datasets.all()}
    try:
        if options := upload.read():
            upload.replaces = datasets.describe(upload.name) if upload.name in known else None
            upload.review = datasets.preview(upload.name, content, options)
            if upload.is_confirmed():
                newest = upload.replaces.version if upload.replaces else 0
                stored = datasets.register(upload.name, content, options, visit.actor, newest)
                return go_to(f"/datasets/{stored.name}/versions/{stored.version}")
    except ConciliumError as error:
        visit.error = error
    return visit.page("datasets/upload.html", upload=upload, known=known)
