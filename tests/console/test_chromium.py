import json
import os
import shutil
import socket
import threading
from urllib.parse import urlsplit

import pytest
import uvicorn
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from concilium.server.application import create_application
from concilium.services.access.keys import KeyRequest
from concilium.services.jobs.execution import execute
from concilium.services.records.audit import PredictionSearch
from tests.support.clinic import eventually, table

FLAGS = [
    "--headless=new",
    "--no-sandbox",  # It cannot be had in a container, or as root.
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-extensions",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1024,2400",
]


@pytest.fixture
def address(services):
    config = uvicorn.Config(
        create_application(services), log_config=None, ws="none", loop="asyncio"
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def chromium(monkeypatch):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Needs chromium and chromedriver")
    monkeypatch.setenv("SE_OFFLINE", "true")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.implicitly_wait(60)
        yield browser


def test_from_a_file_to_an_answer(address, chromium, services, tmp_path):
    def field(id_):
        return chromium.find_element(By.ID, id_)

    def press(words):
        chromium.find_element(By.XPATH, f"//main//*[self::a or self::button][.='{words}']").click()

    file = tmp_path / "<script>=1+1'; DROP.csv"
    file.write_bytes(table().replace(b"sex", b"<script>alert(1)</script>"))
    key = services.keys.create(KeyRequest(name="admin", role="admin"), "test").key

    chromium.get(f"http://{address}/")
    field("key").send_keys(key, "\n")
    press("Upload a table")
    field("file").send_keys(str(file))
    Select(field("target")).select_by_visible_text("diagnosis")
    field("rename.1").send_keys("well")
    assert not field("register").is_enabled()
    press("Check again")
    chromium.find_element(By.CSS_SELECTOR, "#register:enabled").click()

    press("Train a model")
    Select(field("method")).select_by_visible_text("bagging")
    chromium.find_element(By.CSS_SELECTOR, "fieldset:enabled summary").click()
    field("bagging.n_members").send_keys("5\n")
    field("progress")
    job_id = chromium.current_url.rpartition("/")[2]
    services.attempts.start(job_id)
    chromium.find_element(By.CSS_SELECTOR, "[data-status=running]")
    services.attempts.advance(job_id, 0.5, "fitting")
    eventually(lambda: field("percent").text == "50%")
    execute(services, job_id)

    press("Read the report")
    press("Promote version 1")
    chromium.switch_to.alert.accept()
    chromium.find_element(By.XPATH, "//h2[.='Versions']")
    press("New case")
    field("value.2").send_keys("0,9\n")
    assert field("prediction").text == "well"
    chromium.refresh()

    [record] = services.audit.search(PredictionSearch())
    chromium.get(f"http://{address}/console/models/{record.model}/monitoring")
    chromium.find_element(By.XPATH, "//th[.='<script>alert(1)</script>']")
    assert services.audit.get(record.id).features["marker"] == 0.9
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    asked = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
    urls = [urlsplit(each["request"]["url"]) for each in asked]
    assert {url.netloc for url in urls if url.scheme not in ("data", "chrome")} == {address}
