"""Who has access: keys, and the people who have signed in."""

from fastapi import APIRouter

from concilium.api.context import Caller, Use
from concilium.services.access.keys import Key, KeyRequest, NewKey, RevokedKey
from concilium.services.access.people import Person

router = APIRouter(prefix="/v1/admin", tags=["access"])


@router.post("/keys", status_code=201)
def create_key(asked: KeyRequest, use: Use, actor: Caller) -> NewKey:
    """The secret is in this reply alone."""
    return use.keys.create(asked, actor)


@router.get("/keys")
def list_keys(use: Use) -> list[Key]:
    """Revoked and expired keys too, without their secrets."""
    return use.keys.all()


@router.delete("/keys/{key_id}")
def revoke_key(key_id: str, use: Use, actor: Caller) -> RevokedKey:
    """Every process refuses it within a second."""
    return use.keys.revoke(key_id, actor)


@router.get("/people")
def list_people(use: Use) -> list[Person]:
    """Everyone who has come through the provider, with the id that the audit trail uses."""
    return use.people.all()


@router.delete("/people/{person_id}/sessions", status_code=204)
def sign_person_out(person_id: str, use: Use, actor: Caller) -> None:
    """End their sessions. They come back only if the provider still gives them a group."""
    use.people.sign_out(person_id, actor)
