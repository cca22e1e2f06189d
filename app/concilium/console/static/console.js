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

// The file stays in its input while the server's review of it replaces the rest of the form.
async function review(form, submitter) {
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
    if (part) one("#review").replaceWith(part);
    say(part ? "" : page.querySelector("main p")?.textContent ?? "The server could not read it.");
  } catch {
    say("The file could not be sent. If it has changed on disk, choose it again.");
  }
  form.ariaBusy = null;
  form.elements.file.disabled = one("#review").inert = false;
  const next = submitter ? one("#findings") : document.getElementById(focused);
  (one("#problem") ?? next)?.focus();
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
    review(form, event.submitter);
  } else if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    event.preventDefault();
  } else if (!("download" in form.dataset)) {
    form.ariaBusy = true; // A double click must not roll back twice.
  }
});

document.addEventListener("change", ({ target }) => {
  showChosenParts();
  if (target.matches("[data-review]")) review(target.form);
});

let noted = Date.now();
document.addEventListener("input", ({ target }) => {
  if (target.matches("#review :not(#name)") && one("#register")) {
    one("#register").disabled = true;
    one("#stale").hidden = false;
  }
  if (one("nav") && Date.now() - noted > TYPING_NOTED_EVERY_MS) {
    noted = Date.now();
    fetch("/console/typing").catch(() => {});
  }
});

document.addEventListener("click", ({ target }) => {
  const field = target.matches("[data-find-fault]") && one("[aria-invalid]");
  if (field) field.focus();
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  showChosenParts();
});

showChosenParts();
one("#problem")?.focus();
if (one("[data-follow]")) follow(one("[data-follow]"));
// Reloading must not post the form again: that would record a second answer, or make a second key.
if ("posted" in document.body.dataset) history.replaceState(null, "", location.href);
