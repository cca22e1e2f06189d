from datetime import timedelta

import pytest
import sqlalchemy as sa

from concilium.errors import TooManyAttempts, Unauthenticated
from concilium.services.access import sessions
from concilium.services.access.keys import KeyRequest
from concilium.storage.rows.access import SessionRow
from concilium.storage.rows.base import now

pytestmark = pytest.mark.parametrize("backend", ["sqlite", "postgresql"])


@pytest.fixture
def key(services):
    return services.keys.create(KeyRequest(name="ward", role="predict"), "test")


@pytest.fixture
def set_clock(monkeypatch):
    def to(minutes):
        monkeypatch.setattr(sessions, "now", lambda: now() + timedelta(minutes=minutes))

    return to


def test_a_session_ends_when_idle_whatever_polls_it(services, key, set_clock):
    token = services.sessions.sign_in(key.key, "here")
    set_clock(29)
    assert services.sessions.resume(token, active=False).id == key.id

    set_clock(31)
    with pytest.raises(Unauthenticated):
        services.sessions.resume(token)


def test_activity_keeps_a_session_for_twelve_hours_only(services, key, set_clock):
    token = services.sessions.sign_in(key.key, "here")
    for minutes in range(25, 720, 25):
        set_clock(minutes)
        services.sessions.resume(token)

    set_clock(721)
    with pytest.raises(Unauthenticated):
        services.sessions.resume(token)


def test_a_token_is_stored_only_as_a_hash(services, key):
    token = services.sessions.sign_in(key.key, "here")

    with services.database.reading() as session:
        [row] = session.execute(sa.select(SessionRow.__table__))
    assert token not in repr(row)
    with pytest.raises(Unauthenticated):
        services.sessions.resume(row.token_hash)


def test_failures_shut_out_one_address_for_a_while(services, key, set_clock):
    for _ in range(sessions.MOST_FAILURES):
        with pytest.raises(Unauthenticated):
            services.sessions.sign_in("wrong", "here")

    with pytest.raises(TooManyAttempts):
        services.sessions.sign_in(key.key, "here")
    assert services.sessions.sign_in(key.key, "there")
    set_clock(6)
    assert services.sessions.sign_in(key.key, "here")
