"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  document.querySelectorAll(".part").forEach(drawPart);
  if (!byId("curves")) return;

  const { charts, curves, curve_grids } = dataOf(byId("curves"));
  const MOST_LISTED = 200;
  const names = curves.name.map((name) => name.toLowerCase());

  function show(curve) {
    const values = curves.size[curve].map((size, at) => {
      const row = { size, note: curves.note[curve]?.[at] ?? "" };
      for (const field of ["share", "low", "high", "sales_share"]) {
        const thousandths = curves[field][curve][at];
        row[field] = thousandths === null ? null : thousandths / 1000;
      }
      return row;
    });
    const percent = (share) => (share === null ? "" : (100 * share).toFixed(1) + "%");
    byId("name").textContent = curves.name[curve];
    byId("basis").textContent =
      `Units sold: ${curves.units[curve].toLocaleString("en")}. Rests on: ${curves.rests_on[curve]}.`;
    const lines = values.map((row) => [
      row.size + (row.note && ` (${row.note})`),
      percent(row.share),
      `${percent(row.low)} to ${percent(row.high)}`,
      percent(row.sales_share),
    ]);
    byId("shares").replaceChildren();
    [["Size", "Curve", "90% interval", "Share of sales"], ...lines].forEach((cells, at) => {
      const line = byId("shares").insertRow();
      for (const text of cells) line.appendChild(document.createElement(at ? "td" : "th")).textContent = text;
    });
    const grid = curve_grids[curves.grid[curve]];
    byId("bars").hidden = Boolean(grid);
    byId("grid").hidden = !grid;
    if (grid) drawGrid(byId("grid"), grid, gridContents.curve(values));
    else draw(byId("curve"), charts.curve, values);
  }

  function search() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const found = [...names.keys()].filter((curve) => words.every((word) => names[curve].includes(word)));
    byId("matches").replaceChildren(...found.slice(0, MOST_LISTED).map((curve) => new Option(curves.name[curve], curve)));
    byId("found").textContent =
      `${found.length.toLocaleString("en")} found` + (found.length > MOST_LISTED ? "; type to narrow them down" : "");
    if (found.length) {
      byId("matches").selectedIndex = 0;
      show(found[0]);
    }
  }

  byId("search").addEventListener("input", search);
  byId("matches").addEventListener("change", (event) => show(Number(event.target.value)));
  search();
})();
