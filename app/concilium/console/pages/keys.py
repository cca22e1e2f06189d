"""Making, listing and revoking keys."""

from starlette.responses import Response

from concilium.console.form import Form
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.services.access.keys import KeyRequest, NewKey
from concilium.services.parsing import parse

pages = Pages()


@pages.get("/keys")
def list_keys(visit: Visit, new: NewKey | None = None) -> Response:
    use = visit.use
    return visit.page("keys.html", keys=use.keys.all(), models=use.versions.models(), new=new)


@pages.post("/keys", retry=list_keys)
def create_key(visit: Visit) -> Response:
    order = visit.form.given("name", "role") | {"models": visit.form.all("models") or None}
    new = visit.use.keys.create(parse(KeyRequest, order), visit.actor)
    visit.form = Form()
    return list_keys(visit, new)


@pages.post("/keys/{key_id}/revoke")
def revoke_key(visit: Visit, key_id: str) -> Response:
    visit.use.keys.revoke(key_id, visit.actor)
    return go_to("/keys")
