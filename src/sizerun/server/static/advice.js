import { byId, call, ifThere, make, number, percent, table } from "./dom.js";

const tile = (figure, text) => make("article", {}, make("b", { className: "figure" }, figure), text);
const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export async function showAdvice(charts) {
  const advisor = await ifThere("/v1/advisor");
  byId("advisor").hidden = !advisor;
  if (!advisor) return;
  byId("untested").hidden = advisor.is_tested;
  showPolicy(advisor, charts);
  const use = (version) => call("PUT", "/v1/advisor/version", { version }).then(() => dispatchEvent(new Event("hashchange")));
  const rows = advisor.versions.map(({ version, trained }) => [
    when(trained),
    version === advisor.version ? "In use" : make("button", { className: "small", onclick: () => use(version) }, "Use this one"),
  ]);
  byId("versions").replaceChildren(table(["Trained", ""], rows));
  byId("try").onsubmit = async (event) => {
    event.preventDefault();
    const { token } = await call("POST", "/v1/tokens", { customer: event.target.elements.customer.value });
    location.href = `/fitting-room#token=${token}`;
  };
  showLive(await call("GET", "/v1/advice/scores"));
}

function showPolicy(advisor, charts) {
  const form = byId("policy");
  const { accuracy, shown, hold_out } = form.elements;
  const line = advisor.by_coverage.map((row) => ({ ...row, chosen: false }));
  let target = { accuracy: advisor.policy.accuracy, coverage: advisor.policy.coverage };

  function show(promise) {
    shown.value = `${accuracy.value}%`;
    byId("promise").replaceChildren(
      tile(percent(promise.coverage), `of shoppers get a size, and ${percent(promise.between_coverage)} a choice of two`),
      tile(percent(promise.accuracy), "of those sizes were the one that was kept"),
    );
    draw(byId("promise-chart"), charts.promise, [...line, { ...promise, chosen: true }]);
  }

  accuracy.value = Math.round(100 * (advisor.promise.target ?? advisor.promise.accuracy ?? 0.8));
  hold_out.value = +(100 * advisor.policy.hold_out).toFixed(2);
  show(advisor.promise);
  accuracy.oninput = () => {
    target = { accuracy: accuracy.value / 100 };
    byId("policy-saved").textContent = "";
    show(advisor.by_accuracy[accuracy.value - accuracy.min]);
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    await call("PUT", "/v1/advisor/policy", { ...target, hold_out: hold_out.value / 100 });
    byId("policy-saved").textContent = "Saved. It applies from the next advice.";
  };
}

function showLive({ advice, coverage, accuracy, judged, waiting, effect_on_returns: effect }) {
  const points = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;
  byId("live").replaceChildren(
    tile(percent(coverage), `of ${number(advice)} requests got a size`),
    tile(percent(accuracy), `right, of ${number(judged)} past their return window; ${number(waiting)} more lines are waiting`),
    effect
      ? tile(points(effect.change), `points on returns; 90% interval ${points(effect.low)} to ${points(effect.high)}`)
      : tile("–", "the effect on returns needs a hold-out group, and its outcomes"),
  );
}

export async function showLearned() {
  const learned = await ifThere("/v1/assistant/learned");
  const undo = (matching) => call("POST", "/v1/assistant/undo", matching).then(showLearned).then(() => byId("learned").focus());
  const rows = (learned ?? []).map(({ style, attribute, value, yes, no, time }) => {
    const src = `/shopper/picture?${new URLSearchParams({ style })}`;
    const picture = make("img", { className: "thumb", src, alt: "", loading: "lazy", onerror: () => picture.remove() });
    const button = make("button", { className: "small", onclick: () => undo({ style, attribute, value }) }, "Undo");
    return [make("span", {}, picture, style), `${attribute}: ${value}`, yes, no, when(time), button];
  });
  const nothing = learned ? "Nothing yet. Shoppers' answers in the fitting room show here." : "There is no assistant yet.";
  byId("learned").replaceChildren(rows.length ? table(["Style", "Label", "Yes", "No", "Latest", ""], rows) : make("p", {}, nothing));
}
