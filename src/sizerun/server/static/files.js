import { byId, call, make, table } from "./dom.js";
import { control, fieldsOf, valuesIn } from "./settings.js";

const HINTS = {
  sales: "Order lines, or units by style, week and size",
  stock: "Optional: dated stock, unless the sales have it",
  catalog: "Optional: each style's sizes, group and brand",
  stores: "Optional: openings, closings and like-stores",
  plan: "Units by style, for the chain or each store",
  packs: "Optional: pack, size and units",
  orders: "Customer, style, size, date and outcome",
  size_chart: "Optional: each size's measurements. With it, no orders are needed",
  returns: "Optional: a returns report, for these orders or earlier ones",
};
const MAIN = ["style", "size", "units", "customer", "outcome"];
const named = (role) => role[0].toUpperCase() + role.slice(1).replace("_", " ");

export async function showFiles(tab) {
  const [names, slots] = [await call("GET", "/v1/files"), tab.querySelector("[data-files]")];
  const focused = document.activeElement.closest(".slot")?.ariaLabel;
  slots.replaceChildren(...slots.dataset.files.split(" ").map((kind) => slot(kind, names[kind], () => showFiles(tab))));
  [...slots.children].find((one) => one.ariaLabel === focused)?.querySelector("button").focus();
}

function slot(kind, name, refresh) {
  const path = `/v1/files/${kind}`;
  const said = make("p", { className: name ? "" : "quiet" }, name ?? HINTS[kind]);

  async function upload(file, more = {}) {
    if (!file) return;
    said.textContent = `Reading ${file.name}…`;
    byId("trouble").textContent = "";
    try {
      await confirmColumns(path, await call("PUT", `${path}?${new URLSearchParams({ name: file.name, ...more })}`, file));
    } catch (error) {
      const option = error.settings?.find((one) => one === "sheet" || one === "encoding");
      const value = option && prompt(`${error.message.split(/\. (Choose|Name)/)[0]}. Which ${option}?`);
      if (value) return await upload(file, { ...more, [option]: value });
      throw error;
    } finally {
      await refresh();
    }
  }

  const input = make("input", { type: "file", hidden: true, onchange: () => upload(input.files[0]) });
  const button = (text, onclick) => make("button", { className: "small", onclick }, text);
  const element = make(
    "div",
    {
      className: name ? "slot filled" : "slot",
      role: "group",
      ariaLabel: named(kind),
      ondragover: (event) => (event.preventDefault(), element.classList.add("over")),
      ondragleave: () => element.classList.remove("over"),
      ondrop: (event) => (event.preventDefault(), upload(event.dataTransfer.files[0])),
    },
    make("h3", {}, named(kind)),
    said,
    input,
    button(name ? "Replace" : "Choose a file", () => input.click()),
    name && button("Columns", async () => confirmColumns(path, await call("GET", path))),
    name && button("Remove", () => call("DELETE", path).then(refresh)),
  );
  return element;
}

function roleChoice(role, file) {
  const headers = file.headers.map((header) => new Option(header, header, false, header === file.columns[role]));
  return make("label", {}, named(role), make("select", { name: role, ariaLabel: named(role) }, new Option("none", ""), headers));
}

/** Resolves when the dialog closes. */
async function confirmColumns(path, file) {
  const [dialog, trouble] = [byId("columns"), make("p", { className: "error", role: "alert" })];
  const [form, roles] = [dialog.firstChild, Object.keys(file.columns)];
  const first = roles.filter((role) => file.columns[role] || MAIN.includes(role) || file.unclear.includes(role));
  const select = (role) => roleChoice(role, file);
  const others = roles.filter((role) => !first.includes(role)).map(select);
  const fields = await fieldsOf("Reading");
  const options = make("div", { className: "settings" }, fields.map(([name, field]) => control(name, field, file[name])));
  form.replaceChildren(
    make("h2", { id: "columns-title" }, `Confirm the columns of ${file.name}`),
    make("p", { className: "quiet" }, "These are its first rows."),
    table(file.headers, file.first_rows),
    ...file.unclear.map((role) => make("p", { className: "warning" }, `More than one column could be the ${role}. Choose one.`)),
    make("div", { className: "roles" }, first.map(select)),
    make("details", {}, make("summary", {}, "Other columns, dates and decimals"), make("div", { className: "roles" }, others), options),
    trouble,
    make("button", { className: "primary", autofocus: true }, "Confirm"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const columns = Object.fromEntries(roles.map((role) => [role, form.elements.namedItem(role).value || null]));
    const reading = { columns, ...valuesIn(options) };
    call("PUT", `${path}/reading`, reading).then(() => dialog.close(), (error) => (trouble.textContent = error.message));
  };
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(form.replaceChildren())));
}
