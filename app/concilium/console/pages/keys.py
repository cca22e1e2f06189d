"""Who has access: keys, and the people who have signed in."""

from starlette.responses import Response

from concilium.console.form import Form
from concilium.console.rendering import go_to
from concilium.console.routing import Pages
from concilium.console.visit import Visit
from concilium.services.access.keys import LAST_ADMIN_KEY, KeyRequest, NewKey
from concilium.services.parsing import parse

pages = Pages()


@pages.get("/keys", needs="read_actions")
def list_keys(visit: Visit, new: NewKey | None = None, **_: str) -> Response:
    use = visit.use
    return visit.page(
        "keys.html",
        keys=use.keys.all(),
        people=use.people.all() if use.people.can_sign_in else None,
        models=use.versions.models(),
        new=new,
        last_admin_warning=LAST_ADMIN_KEY,
    )


@pages.post("/keys", needs="manage_access", retry=list_keys, unsaved="No key was made.")
def create_key(visit: Visit) -> Response:
    order = visit.form.given("name", "role", "expires_in_days")
    order |= {"models": visit.form.all("models") or None}
    new = visit.use.keys.create(parse(KeyRequest, order), visit.actor)
    visit.form = Form()
    return list_keys(visit, new)


@pages.post(
    "/keys/{key_id}/revoke",
    needs="manage_access",
    retry=list_keys,
    unsaved="The key was not revoked.",
)
def revoke_key(visit: Visit, key_id: str) -> Response:
    visit.use.keys.revoke(key_id, visit.actor)
    return go_to("/keys")


@pages.post(
    "/people/{person_id}/sign-out",
    needs="manage_access",
    retry=list_keys,
    unsaved="No one was signed out.",
)
def sign_person_out(visit: Visit, person_id: str) -> Response:
    visit.use.people.sign_out(person_id, visit.actor)
    return go_to("/keys")
