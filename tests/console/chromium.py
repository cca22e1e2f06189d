"""A real browser on the console, and what tests ask of it."""

import json
import sys
from pathlib import Path
from urllib.parse import urlsplit

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.clinic import eventually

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
]
AXE = Path(sys.prefix, "node_modules", "axe-core", "axe.min.js")
DESK, PHONE = (1100, 2400), (360, 740)
_PART = "(document.querySelector('#review') ?? document.body)"
# Back may bring a page out of the browser's memory, with its mark.
_MARK = f"{_PART}.old = true; onpageshow = () => ({_PART}.old = false)"
_IS_NEW = f"return document.readyState == 'complete' && !{_PART}.old"
_RUN_AXE = """
for (const part of document.querySelectorAll("details")) part.open = true;
axe.run({resultTypes: ["violations"]}).then(({violations}) => arguments[0](
  violations.filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({id, nodes}) => `${id}: ${nodes[0].html}`)));
"""
_OFF_SCREEN = """
const width = arguments[0];
const actions = document.querySelectorAll("main :is(button, .button, .list a)");
const lost = [...actions].filter((each) => each.getBoundingClientRect().right > width);
return [...lost.map((each) => each.textContent),
  ...(document.documentElement.scrollWidth > width ? ["the page"] : [])];
"""


class Chromium:
    def __init__(self, driver, address):
        self.driver, self.address = driver, address

    def open(self, path):
        self.driver.get(f"http://{self.address}/console{path}")

    def sign_in(self, key):
        self.open("/sign-in")
        self.leave(lambda: self.field("key").send_keys(key, Keys.ENTER))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def field(self, id_):
        return self.driver.find_element(By.ID, id_)

    def choose(self, id_, words):
        Select(self.field(id_)).select_by_visible_text(words)

    def click(self, words):
        self.driver.find_element(
            By.XPATH, f"//main//*[self::a or self::button][.='{words}']"
        ).click()

    def press(self, words, confirm=False):
        """A link or a button that leads to another page, or to a new review of a file."""

        def act():
            self.click(words)
            if confirm:
                self.driver.switch_to.alert.accept()

        self.leave(act)

    def leave(self, act):
        """Do what replaces the page or its review, and wait until that has happened."""
        self.driver.execute_script(_MARK)
        act()
        eventually(self._is_new, seconds=60)

    def tab_to(self, id_):
        for _ in range(40):
            self.type(Keys.TAB)
            if self.driver.switch_to.active_element.get_attribute("id") == id_:
                return
        raise AssertionError(f"Tab does not reach {id_}")

    def type(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def resize(self, size):
        width, height = size
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def text(self, media="screen"):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
        text = self.driver.execute_script("return document.querySelector('main').innerText")
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "screen"})
        return " ".join(text.split())

    def barriers(self):
        """axe-core's serious violations, and what a phone would have off its screen."""
        self.driver.execute_script(AXE.read_text("utf-8"))
        found = self.driver.execute_async_script(_RUN_AXE)
        self.resize(PHONE)
        found += self.driver.execute_script(_OFF_SCREEN, PHONE[0])
        self.resize(DESK)
        return found

    def hosts_asked(self):
        log = self.driver.get_log("performance")
        events = [json.loads(entry["message"])["message"] for entry in log]
        asked = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
        urls = [urlsplit(each["request"]["url"]) for each in asked]
        return {url.netloc for url in urls if url.scheme not in ("data", "chrome")}

    def _is_new(self):
        try:
            return self.driver.execute_script(_IS_NEW)
        except WebDriverException:  # Between two pages.
            return False
