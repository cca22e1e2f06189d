"""Datasets, and the upload that is reviewed before it is stored."""

from starlette.responses import Response

from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.upload import Upload
from concilium.console.visit import Visit
from concilium.errors import ConciliumError

pages = Pages()


@pages.get("/datasets")
def list_datasets(visit: Visit) -> Response:
    return visit.page("datasets.html", datasets=visit.use.datasets.all())


@pages.get("/datasets/{dataset}/versions/{version}")
def show_dataset(visit: Visit, dataset: str, version: int) -> Response:
    return visit.page("dataset.html", dataset=visit.use.datasets.describe(dataset, version))


# The gateway lets a large body through to a path that ends in /file.
@pages.get("/upload/file")
def upload_form(visit: Visit) -> Response:
    return visit.page("upload.html", upload=None)


@pages.post("/upload/file", retry=upload_form)
def review_or_register(visit: Visit) -> Response:
    """The file comes again with every step, so that the server need not keep it."""
    upload, datasets = Upload(visit.form), visit.use.datasets
    try:
        if options := upload.read():
            if upload.is_confirmed():
                stored = datasets.register(upload.name, upload.content, options, visit.actor)
                return go_to(f"/datasets/{stored.name}/versions/{stored.version}")
            upload.review = datasets.preview(upload.name, upload.content, options)
    except ConciliumError as error:
        visit.error = error
    known = {dataset.name for dataset in datasets.all()}
    return visit.page("upload.html", upload=upload, known=known)
