"""A synthetic table, and the admin's usual steps on it over HTTP."""

import time

import numpy as np

CASE = {"age": 61, "sex": "female", "marker": 2.5, "albumin": 38.0}
BINDINGS = {
    "features": {
        "marker": {"loinc": ["1-8"], "units": {"1": 1}, "max_age_days": 365},
        **{name: {"optional": True} for name in ("age", "sex", "albumin")},
    }
}
QUICK = {"method": "bagging", "params": {"n_members": 5}}


def table(rows=90, seed=0):
    """Three classes, numbers, a category and missing cells, as CSV."""
    random = np.random.default_rng(seed)
    lines = ["age,sex,marker,albumin,diagnosis"]
    for row in range(rows):
        severity = row % 3
        albumin = "" if random.random() < 0.1 else f"{random.normal(42 - 4 * severity, 3):.1f}"
        lines.append(
            f"{random.integers(20, 90)},{random.choice(['female', 'male'])},"
            f"{random.normal(1 + 1.5 * severity, 0.6):.2f},{albumin},"
            f"{['healthy', 'hepatitis', 'cirrhosis'][severity]}"
        )
    return "\n".join(lines).encode()


def noise(rows=90):
    """The same table with its labels shuffled."""
    header, *lines = table(rows).splitlines()
    values, _, labels = zip(*(line.rpartition(b",") for line in lines), strict=True)
    shuffled = np.random.default_rng(0).permutation(labels)
    return b"\n".join([header, *map(b",".join, zip(values, shuffled, strict=True))])


def ok(response):
    assert response.is_success, response.text
    return response.json()


def eventually(check, seconds=120):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.05)
    return result


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Clinic:
    """`http` carries an admin key."""

    def __init__(self, http):
        self.http = http

    def register(self, content=None, name="liver", **form):
        return self.http.post(
            "/v1/admin/datasets",
            data={"name": name, "target": "diagnosis", **form},
            files={"file": ("table.csv", table() if content is None else content)},
        )

    def submit(self, model="liver", **order):
        path = f"/v1/admin/models/{model}/train"
        return self.http.post(path, json={"dataset": "liver", **QUICK, **order})

    def job(self, job):
        return ok(self.http.get(f"/v1/admin/jobs/{job['id']}"))

    def finish(self, job):
        eventually(lambda: self.job(job)["finished_at"])
        return self.job(job)

    def train(self, model="liver", **order):
        return self.run("train", model, **{"dataset": "liver", **QUICK, **order})

    def promote(self, version, model="liver"):
        return self.http.post(f"/v1/admin/models/{model}/versions/{version}/promote")

    def run(self, path, model="liver", **order):
        """The job of a route under the model, once it has succeeded."""
        job = self.finish(ok(self.http.post(f"/v1/admin/models/{model}/{path}", json=order)))
        assert job["status"] == "succeeded", job["error"]
        return job

    def version(self, number, model="liver"):
        return ok(self.http.get(f"/v1/models/{model}/versions/{number}"))

    def report(self, number, model="liver"):
        return ok(self.http.get(f"/v1/models/{model}/versions/{number}/report"))

    def copy(self, number, model="liver", to="visitor"):
        """Export a version, and import it under another name."""
        path = f"/v1/admin/models/{model}/versions/{number}/export?force=true"
        files = {"file": self.http.get(path).content}
        return ok(self.http.post(f"/v1/admin/models/{to}/import/file", files=files))

    def bind(self):
        ok(self.http.put("/v1/admin/models/liver/bindings", json=BINDINGS))

    def predict(self, features=CASE, model="liver", version=None, key=None, **request):
        return self.http.post(
            f"/v1/models/{model}/predict",
            json={"features": features, **request},
            params={"version": version} if version else None,
            headers=bearer(key) if key else None,
        )

    def new_key(self, role="predict", **order):
        return ok(self.http.post("/v1/admin/keys", json={"name": "ward", "role": role, **order}))
