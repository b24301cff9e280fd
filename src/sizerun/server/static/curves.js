import { byId, call, ifThere, make, number, percent, table } from "./dom.js";

const ALL = "(all)"; // the value of a level in a group that it does not split
let chosen = {};

/** The levels that tell a curve from others, as the server stores those of an override. */
const telling = (levels) => Object.entries(levels).filter(([, value]) => value !== ALL);
const isSame = (one, other) => telling(one).length === telling(other).length && telling(one).every(([name, value]) => other[name] === value);

function title(levels) {
  const order = [...Object.keys(chosen), "system"];
  const sorted = telling(levels).sort(([one], [other]) => order.indexOf(one) - order.indexOf(other));
  return sorted.map(([, value]) => value).join(" · ") || "All styles";
}

export async function showCurves(charts) {
  const values = await ifThere(`/v1/curves/levels?${new URLSearchParams(chosen)}`);
  byId("browser").hidden = !values;
  if (!values) return;
  const levels = Object.entries(values);
  chosen = Object.fromEntries(levels.map(([name, all]) => [name, all.includes(chosen[name]) ? chosen[name] : all[0]]));
  const [{ rows }, overrides] = await Promise.all([
    call("GET", `/v1/curves?${new URLSearchParams(chosen)}`),
    call("GET", "/v1/overrides"),
  ]);
  const choose = (more) => ((chosen = { ...chosen, ...more }), showCurves(charts));
  const save = async (levels, shares) => {
    await call("PUT", "/v1/overrides", { levels, shares });
    await showCurves(charts);
    byId("curve-cards").querySelector("input").focus();
  };

  const focused = byId("levels").contains(document.activeElement) && document.activeElement.name;
  byId("levels").replaceChildren(
    ...levels.filter(([, all]) => all.some((value) => value !== ALL)).map(([name, all]) => {
      const label = name[0].toUpperCase() + name.slice(1);
      const options = all.map((value) => new Option(value, value, false, value === chosen[name]));
      const onchange = (event) => choose({ [name]: event.target.value });
      return make("label", {}, label, make("select", { name, ariaLabel: label, onchange }, options));
    }),
  );
  [...byId("levels").querySelectorAll("select")].find((one) => one.name === focused)?.focus();

  const systems = new Set(rows.map((row) => row.system));
  byId("curve-cards").replaceChildren();
  for (const system of systems) {
    const curve = systems.size > 1 ? { ...chosen, system } : chosen; // two systems may have sizes in common
    const own = overrides.find((one) => isSame(one.levels, curve))?.shares ?? {};
    const sizes = rows.filter((row) => row.system === system);
    const chart = make("div");
    byId("curve-cards").append(make("div", { className: "cards wide" }, picture(curve, sizes, chart), editor(curve, sizes, own, save)));
    draw(chart, charts.curve, sizes);
  }

  const listed = overrides.map(({ levels, shares }) => [
    title(levels),
    Object.entries(shares).map(([size, share]) => `${size}: ${percent(share, 1)}`).join(", "),
    make("button", { className: "small", onclick: () => save(levels, {}) }, "Remove"),
  ]);
  byId("overrides").replaceChildren(listed.length ? make("article", {}, table(["Your overrides", "Shares", ""], listed)) : "");
}

function picture(curve, sizes, chart) {
  const mark = (className, text) => [make("span", { className }), text];
  const trading = sizes[0].trading && sizes[0].trading !== "open" ? ` Store: ${sizes[0].trading}.` : "";
  const units = sizes.reduce((sum, row) => sum + row.units, 0);
  return make(
    "article",
    {},
    make("h3", {}, title(curve)),
    make("p", { className: "quiet" }, `Units sold: ${number(units)}. Rests on: ${sizes[0].rests_on}.${trading}`),
    chart,
    make("p", { className: "legend" }, mark("bar", "Size curve"), mark("whisker", "90% interval"), mark("mark", "Share of sales")),
  );
}

function editor(curve, sizes, own, save) {
  const inputs = sizes.map(({ size }) => {
    const value = Object.hasOwn(own, size) ? +(100 * own[size]).toFixed(2) : "";
    return make("input", { type: "number", min: 0, max: 100, step: "any", value, ariaLabel: `Your share of ${size}, %` });
  });
  const onsubmit = (event) => {
    event.preventDefault();
    const given = sizes.flatMap(({ size }, at) => (inputs[at].value === "" ? [] : [[size, inputs[at].value / 100]]));
    return save(curve, Object.fromEntries(given));
  };
  const rows = sizes.map((row, at) => [row.size, percent(row.share, 1), percent(row.sales_share, 1), inputs[at]]);
  const foot = make("div", { className: "row" }, make("button", {}, "Override"), make("p", { className: "quiet" }, "Sizes left blank share the rest."));
  return make("article", {}, make("form", { onsubmit }, table(["Size", "Curve", "Sales", "Yours, %"], rows), foot));
}
