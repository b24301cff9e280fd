"use strict";
const dataOf = (part) => JSON.parse(part.querySelector("script").textContent);

const draw = (element, chart, rows) =>
  vegaEmbed(element, { ...chart, datasets: { ...chart.datasets, rows } }, { actions: false, renderer: "svg" });

// For each chart that a grid can stand in for: its rows as one cell for each size, and what a cell's change is.
const gridContents = {
  curve(rows) {
    const percent = (share) => `${(100 * share).toFixed(1)}%`;
    const cells = rows.map(({ size, share, low, high, sales_share, clear }) => ({
      size,
      amount: share,
      text: percent(share),
      change: sales_share === null ? 0 : (Math.round(1000 * share) - Math.round(1000 * sales_share)) / 10,
      digits: 1,
      clear,
      hint: low === null ? "" : `90% interval: ${percent(low)} to ${percent(high)}`,
    }));
    const marked = rows.some((row) => row.clear) ? ", in colour where that is clear" : "";
    return { cells, meaning: `Each share has its change from plain sales${marked}.` };
  },
  sizes(rows) {
    const [ours, rival] = new Set(rows.map((row) => row.buy));
    const theirs = new Map(rows.filter((row) => row.buy === rival).map((row) => [row.size, row.units]));
    const cells = rows.filter((row) => row.buy === ours).map(({ size, units }) => ({
      size,
      amount: units,
      text: units.toLocaleString("en"),
      change: units - (theirs.get(size) ?? units),
      digits: 0,
      clear: true,
      hint: "",
    }));
    return { cells, meaning: rival ? `Units, and the change from a buy ${rival}.` : "" };
  },
};

function drawGrid(element, { axes, cells: places }, { cells, meaning }) {
  const add = (parent, tag, textContent, className = "") =>
    parent.appendChild(Object.assign(document.createElement(tag), { textContent, className }));
  const largest = Math.max(...cells.map((cell) => cell.amount)) || 1;
  element.replaceChildren();
  const table = add(add(element, "div", "", "scroll"), "table", "", "size-grid");
  for (const line of places) {
    const row = table.insertRow();
    for (const at of line) {
      const box = row.insertCell();
      if (at === null) continue;
      const { size, amount, text, change, digits, clear, hint } = cells[at];
      box.title = hint;
      box.style.background = `rgb(59 125 196 / ${0.05 + (0.4 * amount) / largest})`;
      add(box, "small", size);
      add(box, "b", text);
      if (!change) continue;
      const figure = change.toLocaleString("en", { signDisplay: "always", minimumFractionDigits: digits });
      add(box, "span", figure, clear ? (change > 0 ? "more" : "less") : "");
    }
  }
  add(element, "div", `${axes[0]} down, ${axes[1]} across. ${meaning}`, "grid-key");
}

function drawPart(part) {
  const { charts, rows, grids = {} } = dataOf(part);
  for (const element of part.querySelectorAll("[data-chart]")) {
    const { chart, rows: name } = element.dataset;
    if (grids[name]) drawGrid(element, grids[name], gridContents[chart](rows[name]));
    else draw(element, charts[chart], rows[name]);
  }
}
