"""The console as a browser without scripts would use it."""

from html.parser import HTMLParser
from urllib.parse import urlsplit

from starlette.testclient import TestClient

from tests.support.clinic import table


class Page(HTMLParser):
    """A response, with its elements, its text, and what each of its forms would send."""

    def __init__(self, response):
        super().__init__()
        self.response, self.status = response, response.status_code
        self.path = urlsplit(str(response.url)).path.removeprefix("/console")
        self.address = str(response.url).partition("/console")[2]
        self.elements, self.forms, self.choices, self.text = [], {}, {}, ""
        self.every_form = []  # `forms` holds only the first for each action.
        self.actions = {}
        self._fields = self._select = self._area = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.elements.append((tag, found))
        name = found.get("name")
        if tag == "form":
            self._fields = {}
            self.every_form.append(self._fields)
            path = urlsplit(found["action"]).path.removeprefix("/console")
            self.forms.setdefault(path, self._fields)
            self.actions.setdefault(path, found["action"])
        elif tag == "input" and found.get("type") != "file":
            if found.get("type") != "checkbox" or "checked" in found:
                self._fields.setdefault(name, []).append(found["value"])
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select:
            self.choices.setdefault(self._select, []).append(found["value"])
            if "selected" in found or self._select not in self._fields:
                self._fields[self._select] = [found["value"]]
        elif tag == "textarea":
            self._area = self._fields[name] = [""]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._select = self._area = None

    def handle_data(self, data):
        self.text += data
        if self._area:
            self._area[0] += data

    def element(self, id_):
        return next((found for _, found in self.elements if found.get("id") == id_), None)

    @property
    def invalid(self):
        return [found["id"] for _, found in self.elements if "aria-invalid" in found]

    @property
    def words(self):
        return " ".join(self.text.split())

    @property
    def links(self):
        return [found["href"] for tag, found in self.elements if tag == "a"]


class Browser:
    def __init__(self, app, **options):
        self.http = TestClient(app, **options)

    def open(self, path):
        return Page(self.http.get(f"/console{path}"))

    def submit(self, page, typed=None, action=None, **options):
        action = action or page.path
        data = page.forms[action] | (typed or {})
        return self.post(page.actions[action], data, **options)

    def post(self, address, data, **options):
        return Page(self.http.post(address, data=data, **options))

    def follow(self, page, ending):
        """The page's last link that has this in its address."""
        return Page(self.http.get([link for link in page.links if ending in link][-1]))

    def press_last(self, page, action):
        return Page(self.http.post(f"/console{action}", data=page.every_form[-1]))

    def sign_in(self, key):
        return self.submit(self.open("/sign-in"), {"key": key})

    def upload(self, page=None, typed=None, content=None, filename="liver.csv"):
        file = (filename, table() if content is None else content)
        return self.submit(page or self.open("/upload/file"), typed, files={"file": file})

    def register(self, review, typed=None, **file):
        pressed = {"register": review.element("register")["value"]}
        return self.upload(review, pressed | (typed or {}), **file)
