"""What only a real browser shows: scripts, history, print, keyboards, phones and axe-core."""

import json
import os
import shutil
import socket
import threading

import pytest
import uvicorn
from selenium import webdriver
from selenium.webdriver import Keys

from concilium.console.app import PAGES
from concilium.console.cookies import SESSION
from concilium.server.application import create_application
from concilium.services.jobs.execution import execute
from tests.console.chromium import AXE, DESK, FLAGS, PHONE, Chromium
from tests.console.test_bindings import BUNDLE
from tests.support.clinic import CASE, eventually, ok, table


def _needs(what, present):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Needs {what}")


@pytest.fixture(scope="module")
def driver():
    program, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    _needs("chromium and chromedriver", program and chromedriver)
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in FLAGS:
        options.add_argument(flag)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")
        with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as started:
            started.implicitly_wait(60)
            yield started


@pytest.fixture
def browser(driver, services, tmp_path):
    """At a desk, on a server of its own. Downloads go to `tmp_path`."""
    config = uvicorn.Config(
        create_application(services), log_config=None, ws="none", loop="asyncio"
    )
    server = uvicorn.Server(config)
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    driver.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        chromium = Chromium(driver, f"127.0.0.1:{listener.getsockname()[1]}")
        chromium.resize(DESK)
        yield chromium
        hosts, errors = chromium.hosts_asked(), driver.get_log("browser")
        server.should_exit = True
        thread.join()
    assert hosts == {chromium.address}
    # A refusal's status is logged as the network's error.
    assert [each for each in errors if each["source"] != "network"] == []


def test_from_a_file_to_a_scored_file(clinic, browser, services, tmp_path):
    first, second = tmp_path / "<script>=1+1'; DROP.csv", tmp_path / "corrected.csv"
    first.write_bytes(table().replace(b"sex", b"<script>alert(1)</script>"))
    second.write_bytes(first.read_bytes() + b"\n50,male,1.0,41.0,healthy")
    browser.sign_in(clinic.new_key("admin")["key"])

    browser.press("Upload a table")
    browser.leave(lambda: browser.field("file").send_keys(str(first)))
    browser.leave(lambda: browser.choose("target", "diagnosis"))
    browser.field("rename.1").send_keys("well")
    assert not browser.field("register").is_enabled()
    browser.leave(lambda: browser.field("file").send_keys(str(second)))
    browser.press("Register")
    assert "Rename to healthy → well" in browser.text()

    browser.press("Train a model")
    browser.choose("method", "bagging")
    browser.find("fieldset:enabled summary").click()
    browser.field("bagging.max_depth").send_keys("3")
    browser.choose("bagging.member", "logistic")
    assert not browser.field("bagging.max_depth").is_displayed()
    assert not browser.field("bagging.threshold_recall").is_displayed()
    browser.leave(lambda: browser.field("bagging.n_members").send_keys("5", Keys.ENTER))
    job_id = browser.driver.current_url.rpartition("/")[2]
    services.attempts.start(job_id)
    browser.find("[data-status=running]")
    services.attempts.advance(job_id, 0.5, "fitting")
    eventually(lambda: browser.field("percent").text == "50%")
    browser.leave(lambda: execute(services, job_id))
    assert "bagging (n_members 5, member logistic)" in browser.text()

    browser.press("Read the report")
    browser.press("Promote version 1", confirm=True)
    browser.press("Score a file")
    browser.field("file").send_keys(str(second))
    browser.press("Score with version 1")
    browser.click("Download the answers")
    [sheet] = eventually(lambda: list(tmp_path.glob("*-answers.csv")))
    assert len(sheet.read_text().splitlines()) == 92


def test_a_work_up_by_keyboard_on_a_phone_outlasts_reload_back_and_print(served, browser):
    browser.resize(PHONE)
    browser.sign_in(served.new_key()["key"])
    browser.press("New case for liver")

    browser.tab_to("patient_id")
    browser.type("P-1")
    browser.tab_to("value.0")
    browser.leave(lambda: browser.type("61", Keys.TAB, "f", Keys.TAB, Keys.ENTER))
    browser.tab_to("value.2")
    browser.leave(lambda: browser.type(">3,5", Keys.ENTER))
    answer = browser.text()
    browser.driver.refresh()
    assert browser.text() == answer
    browser.press("New case")
    browser.leave(browser.driver.back)

    assert browser.text() == answer
    assert "age 61, sex female" in answer
    assert browser.field("prediction").text == "cirrhosis"
    for words in ("Patient P-1 Case console-", " UTC Model liver", "marker >3.5"):
        assert words in browser.text("print")
    assert len(ok(served.http.get("/v1/admin/predictions"))) == 2


def test_history_and_an_ended_session_never_widen_or_hide_a_choice(
    served, copy_version, browser, services, tmp_path
):
    ok(served.promote(copy_version()))
    cases = [{"features": CASE | {"age": 300 + at}, "patient_id": f"Q{at}"} for at in range(40)]
    ok(served.http.post("/v1/models/liver/predict/batch", json={"cases": cases}))
    for patient in ("P-1", "P-2"):
        ok(served.predict(patient_id=patient))
    browser.sign_in(key := served.new_key("admin")["key"])
    assert "alarm" in browser.find(".list .badge.bad").text

    browser.open("/audit")
    browser.leave(lambda: browser.field("patient_id").send_keys("P-1", Keys.ENTER))
    browser.leave(browser.find(".list a").click)
    browser.leave(browser.driver.back)
    browser.press("Export…")
    assert "Export 1 record " in browser.text()
    browser.click("Export CSV")
    [sheet] = eventually(lambda: list(tmp_path.glob("audit.csv")))
    assert ("P-1" in sheet.read_text(), "P-2" in sheet.read_text()) == (True, False)

    browser.open("/models/liver")
    ok(served.promote(copy_version()))
    browser.press("Roll back to version 1", confirm=True)
    assert ("nothing was changed" in browser.text(), services.versions.state("liver").version) == (
        True,
        3,
    )

    browser.press("Write the card")
    browser.field("users").send_keys("Nurses")
    browser.driver.delete_cookie(SESSION)
    browser.press("Save the card")
    browser.leave(lambda: browser.field("key").send_keys(key, Keys.ENTER))
    assert "changes to the model card were not saved" in browser.text()
    browser.driver.refresh()
    assert "not saved" not in browser.text()


def test_no_page_has_a_barrier_at_a_desk_or_on_a_phone(served, copy_version, browser, tmp_path):
    _needs("axe-core, which scripts/setup installs with npm", AXE.exists())
    key, found = served.new_key("admin")["key"], {}
    copy_version()
    served.bind()
    ok(served.register(table(seed=1), "elsewhere"))
    order = {"dataset": "elsewhere"}
    job = ok(served.http.post("/v1/admin/models/liver/versions/1/validate", json=order))
    answer = ok(served.predict(CASE | {"marker": None}, key=key, suggest=True, explain=True))
    outcome = {"prediction_id": answer["id"], "diagnosis": "healthy"}
    ok(served.http.post("/v1/models/liver/outcomes", json=outcome))
    erasure = ok(served.http.post("/v1/admin/erasures", json={"patient_ids": ["P-9"]}))
    names = {"model": "liver", "dataset": "liver", "version": 1, "record_id": answer["id"]}
    names |= {"job_id": served.finish(job)["id"], "erasure_id": erasure["id"]}
    (file := tmp_path / "liver.csv").write_bytes(table())

    def look(name):
        found[name] = browser.barriers()

    browser.open("/sign-in")
    look("signing in")
    browser.sign_in(key)
    no_pages = ("/download", "/progress", "/typing", "/alarms")
    for page in PAGES:
        if page.method == "GET" and page.needs != "anyone" and not page.path.endswith(no_pages):
            browser.open(page.path.format(**names))
            look(page.path)
            assert "Not found" not in browser.driver.title, page.path
    browser.open("/audit")
    browser.press("Export…")
    look("an export")
    browser.open("/upload/file")
    browser.leave(lambda: browser.field("file").send_keys(str(file)))
    browser.leave(lambda: browser.choose("target", "diagnosis"))
    browser.field("missing_values.0").send_keys("999,99")
    browser.press("Check again")
    look("a review with a fault")
    browser.open("/models/liver/score/file")
    browser.field("file").send_keys(str(file))
    browser.press("Score with version 1")
    look("a scored file")
    browser.open("/models/liver/bindings")
    paste = "document.getElementById('bundle').value = arguments[0]"
    browser.driver.execute_script(paste, json.dumps(BUNDLE))
    browser.press("Try the bindings")
    look("a trial")

    assert {name: barriers for name, barriers in found.items() if barriers} == {}
