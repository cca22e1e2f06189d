import json
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm
from starlette.testclient import TestClient

from concilium.server.application import create_application
from concilium.services.access.keys import KeyRequest
from concilium.services.container import Services
from concilium.services.jobs.execution import execute
from concilium.settings import Settings
from tests.ehr.records import set_up
from tests.support.clinic import Clinic, bearer


@pytest.fixture(scope="session")
def private_keys():
    return {
        "ec": ec.generate_private_key(ec.SECP384R1()),
        "rsa": rsa.generate_private_key(65537, 2048),
    }


@pytest.fixture(scope="session")
def issuers_file(tmp_path_factory, private_keys):
    keys = [
        kind.to_jwk(private_keys[kid].public_key(), as_dict=True) | {"kid": kid}
        for kid, kind in {"ec": ECAlgorithm, "rsa": RSAAlgorithm}.items()
    ]
    issuers = [
        {"iss": "https://ehr.invalid/", "jwks": {"keys": keys}},
        {"iss": "renal", "jwks": {"keys": keys[:1]}, "models": ["kidney"], "tenants": ["north"]},
    ]
    file = tmp_path_factory.mktemp("trust") / "issuers.json"
    file.write_text(json.dumps({"base_url": "https://cds.invalid/", "issuers": issuers}))
    return file


@pytest.fixture(scope="session")
def ward(tmp_path_factory, sqlite_template, issuers_file):
    """Serves the bound model `heart`. It is shared, so a test leaves that model as it is."""
    home = tmp_path_factory.mktemp("ward")
    shutil.copy(sqlite_template, home)
    origins = "https://chart.invalid, https://sandbox.invalid"
    services = Services(Settings(home=home, cds_issuers_file=issuers_file, cds_origins=origins))

    class Ward(Clinic):
        def finish(self, job):
            services.attempts.start(job["id"])
            execute(services, job["id"])
            return self.job(job)

    key = services.keys.create(KeyRequest(name="admin", role="admin"), "test").key
    with TestClient(create_application(services), headers=bearer(key)) as http:
        yield set_up(Ward(http))
    services.database.engine.dispose()
