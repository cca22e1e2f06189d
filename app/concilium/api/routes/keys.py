"""Making, listing and revoking keys."""

from fastapi import APIRouter

from concilium.api.context import Caller, Use
from concilium.services.access.keys import Key, KeyRequest, NewKey, RevokedKey

router = APIRouter(prefix="/v1/admin/keys", tags=["keys"])


@router.post("", status_code=201)
def create_key(asked: KeyRequest, use: Use, actor: Caller) -> NewKey:
    return use.keys.create(asked, actor)


@router.get("")
def list_keys(use: Use) -> list[Key]:
    return use.keys.all()


@router.delete("/{key_id}")
def revoke_key(key_id: str, use: Use, actor: Caller) -> RevokedKey:
    return use.keys.revoke(key_id, actor)
