import { showAdvice, showLearned } from "./advice.js";
import { showCurves } from "./curves.js";
import { byId, call, ifThere, make } from "./dom.js";
import { showFiles } from "./files.js";
import { control, fieldsOf, valuesIn } from "./settings.js";

const TABS = { curves: showCurves, buy() {}, advice: showAdvice, assistant: showLearned };
const watched = new Set();
let charts;

async function showTab() {
  const asked = location.hash.replace("#tab-", "");
  const name = Object.hasOwn(TABS, asked) ? asked : "curves";
  const tab = document.querySelector(`[data-tab=${name}]`);
  const jobs = await call("GET", "/v1/jobs");
  for (const one of document.querySelectorAll("[data-tab], #sign-in")) one.hidden = one !== tab;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#tab-${name}` ? "page" : null;
  byId("trouble").textContent = "";
  const form = tab.querySelector("[data-job]");
  const job = jobs.find(({ kind }) => kind === form.dataset.job);
  if (job && job.state !== "done") watch(form, job);
  charts ??= await call("GET", "/v1/charts");
  await Promise.all([showFiles(tab), showSettings(form), TABS[name](charts), ...[...tab.querySelectorAll("[data-report]")].map(showReport)]);
}

/** Fills a job's form once, so that what was typed stays. */
async function showSettings(form) {
  const place = form.querySelector("[data-settings]");
  const fields = place && (await fieldsOf(place.dataset.settings));
  if (place && !place.firstChild) place.append(...fields.map(([name, field]) => control(name, field)));
}

async function showReport(element) {
  const html = await ifThere(`/v1/reports/${element.dataset.report}`);
  element.innerHTML = html ?? ""; // the server's templates escape the shop's text
  if (html) drawPart(element.firstElementChild);
  if (element.dataset.report === "buy") byId("workbook").hidden = !html;
}

async function watch(form, job) {
  if (watched.has(job.id)) return;
  watched.add(job.id);
  const [status, button] = [form.nextElementSibling, form.querySelector("button")];
  const stage = make("p");
  status.replaceChildren(make("progress", { ariaLabel: "Working" }), stage);
  button.disabled = true;
  while (["queued", "running"].includes(job.state)) {
    if (stage.textContent !== job.message) stage.textContent = job.message;
    await new Promise((resolve) => setTimeout(resolve, 400));
    job = await call("GET", `/v1/jobs/${job.id}`).catch(() => job); // the server may be starting again
  }
  button.disabled = false;
  if (job.state === "failed") return status.replaceChildren(make("p", { className: "error" }, job.message));
  await showTab();
  const warnings = job.notes.filter((note) => note.warning).map((note) => make("p", { className: "warning" }, note.text));
  status.replaceChildren(make("p", {}, "Done."), ...warnings);
}

function onSubmit(form, act) {
  form.onsubmit = (event) => {
    event.preventDefault();
    byId("trouble").textContent = "";
    return act(form.elements);
  };
}

for (const form of document.querySelectorAll("[data-job]")) {
  form.after(make("div", { className: "job", role: "status" }));
  onSubmit(form, async () => {
    await watch(form, await call("POST", "/v1/jobs", { kind: form.dataset.job, ...valuesIn(form) }));
  });
}

onSubmit(byId("sign-in"), async ({ key }) => {
  await call("POST", "/sign-in", { key: key.value }).catch((error) => Promise.reject(new Error(error.message)));
  key.value = "";
  await showTab();
});
byId("sign-out").onclick = () => call("DELETE", "/sign-in").then(() => location.reload());

// A download is fetched here, so that a refusal shows on the page.
for (const link of document.querySelectorAll("a[href^='/v1/']")) {
  link.onclick = async (event) => {
    event.preventDefault();
    if (link.ariaBusy) return;
    link.ariaBusy = true;
    const response = await fetch(link.href).finally(() => (link.ariaBusy = null));
    if (!response.ok) throw new Error((await response.json()).detail);
    make("a", { href: URL.createObjectURL(await response.blob()), download: link.href.split("/").pop() }).click();
  };
}

// Whatever goes wrong in a handler is shown in one place.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.status === 401) {
    for (const one of document.querySelectorAll("[data-tab], #sign-in")) one.hidden = one.id !== "sign-in";
    return byId("sign-in").elements.key.focus();
  }
  byId("trouble").textContent = event.reason.message;
  byId("trouble").focus();
});
addEventListener("hashchange", () => (location.hash.startsWith("#tab-") ? showTab() : null));
showTab();
