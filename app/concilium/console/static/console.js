// Pages are rendered on the server. This adds only what a plain form cannot do.

const POLL_MS = 700;
const TYPING_NOTED_EVERY_MS = 60_000;
const one = (selector) => document.querySelector(selector);

// A part with data-when="aim=costs" or "aim=a b" shows, and is sent, only for those choices.
function showChosenParts() {
  for (const part of document.querySelectorAll("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = part.disabled = !values.split(" ").includes(part.form.elements[name].value);
  }
}

// On a phone a table's rows are drawn as cards, whose cells each need their column's heading.
function labelCells() {
  for (const table of document.querySelectorAll(".list, .editor")) {
    const headings = [...table.tHead.rows[0].cells];
    for (const cell of table.querySelectorAll("td:not([colspan])")) {
      const heading = headings[cell.cellIndex];
      if (!heading.querySelector(".unseen")) cell.dataset.label = heading.textContent;
    }
    table.classList.add("cards");
  }
}

function prepare() {
  showChosenParts();
  labelCells();
  for (const fault of document.querySelectorAll("[aria-invalid], .wrong")) {
    for (let at = fault; (at = at.parentElement.closest("details")); ) at.open = true;
  }
  one("#problem")?.focus();
}

// The file stays in its input while the server's reply replaces the rest of the form.
async function sendFile(form, submitter) {
  const file = form.elements.file.files[0];
  const say = (text) => (one("#upload-status").textContent = text);
  if (!file || form.ariaBusy) return;
  if (file.size > form.dataset.megabytes * 2 ** 20) {
    return say(`The file is over ${form.dataset.megabytes} MB, which is the limit. Try gzip.`);
  }
  const [body, focused] = [new FormData(form, submitter), document.activeElement.id];
  form.ariaBusy = form.elements.file.disabled = one("#review").inert = true;
  say("Reading the file…");
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body });
    if (response.redirected) return location.assign(response.url);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const part = page.querySelector("#review");
    if (response.ok && !part) {
      one("main").replaceWith(page.querySelector("main"));
      one("main").focus();
      return prepare();
    }
    if (part) one("#review").replaceWith(part);
    say(part ? "" : page.querySelector("main p")?.textContent ?? "The server could not read it.");
  } catch {
    say("The file could not be sent. If it has changed on disk, choose it again.");
  }
  form.ariaBusy = null;
  form.elements.file.disabled = one("#review").inert = false;
  (submitter ? one("#findings") : document.getElementById(focused))?.focus();
  prepare();
}

// One at a time, so as not to keep several of the server's threads busy.
async function fetchSlowParts() {
  for (const part of document.querySelectorAll("[data-fetch]")) {
    const response = await fetch(part.dataset.fetch);
    if (response.ok && !response.redirected) part.outerHTML = await response.text();
  }
}

async function follow(job) {
  try {
    const response = await fetch(job.dataset.follow);
    if (response.redirected) return location.reload();
    const { status, progress, stage } = await response.json();
    if (response.ok) {
      if (status !== job.dataset.status) return location.reload();
      one("progress").value = progress;
      one("#percent").textContent = `${Math.floor(100 * progress)}%`;
      if (stage && one("#stage").textContent !== stage) one("#stage").textContent = stage;
    }
  } catch {
    // The server may be restarting. The job goes on, so ask again.
  }
  setTimeout(follow, POLL_MS, job);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id === "upload") {
    event.preventDefault();
    sendFile(form, event.submitter);
  } else if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    event.preventDefault();
  } else if (!("download" in form.dataset)) {
    form.ariaBusy = true; // A double click must not roll back twice.
  }
});

document.addEventListener("change", ({ target }) => {
  showChosenParts();
  if (target.matches("[data-review]")) sendFile(target.form);
});

let noted = Date.now();
document.addEventListener("input", ({ target }) => {
  const filler = one(`[data-marks="${CSS.escape(target.id)}"]`);
  if (filler) filler.checked = false;
  if (target.matches("#review :not(#name, #different)") && one("#register")) {
    one("#register").disabled = true;
    one("#stale").hidden = false;
  }
  if (one("nav") && Date.now() - noted > TYPING_NOTED_EVERY_MS) {
    noted = Date.now();
    fetch("/console/typing").catch(() => {});
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-full-keyboard]")) {
    for (const field of document.querySelectorAll("[inputmode]")) field.inputMode = "text";
    target.replaceWith("The keyboard now has them.");
  }
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  showChosenParts();
});

prepare();
if (one("[data-follow]")) follow(one("[data-follow]"));
// A reload must neither post the form again nor tell again of work that an ended session lost.
const { home } = document.body.dataset;
if (home) history.replaceState(null, "", home + location.hash);
await fetchSlowParts();
