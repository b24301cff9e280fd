// The fields for a job's settings and a file's options follow from the API's own schema.
import { call, make } from "./dom.js";

let schemas;

/** The fields of a request, as pairs of a name and its schema. */
export async function fieldsOf(request) {
  schemas ??= (await call("GET", "/openapi.json")).components.schemas;
  return Object.entries(schemas[request].properties).filter(([name]) => name !== "kind" && name !== "columns");
}

/** A labelled control for a field, with its meaning below it. A list is typed as text, which the server parses. */
export function control(name, field, value = field.default) {
  const kind = field.anyOf?.[0] ?? field;
  const shared = { name, ariaLabel: field.title };
  let input;
  if (kind.enum) {
    const options = kind.enum.map((one) => new Option(one, one, false, one === value));
    input = make("select", shared, field.default == null && new Option("as found", ""), options);
  } else if (kind.type === "boolean") {
    input = make("input", { ...shared, type: "checkbox", checked: value });
  } else if (kind.type === "integer" || kind.type === "number") {
    const range = { min: kind.minimum ?? 0, max: kind.maximum ?? "", step: kind.type === "integer" ? 1 : "any" };
    input = make("input", { ...shared, ...range, type: "number", value: value ?? "" });
  } else {
    input = make("input", { ...shared, value: Array.isArray(value) ? value.join("-") : (value ?? "") });
  }
  return make("label", {}, field.title, input, make("small", {}, field.description));
}

/** What the controls within an element say, without those that are blank. */
export function valuesIn(element) {
  const given = [...element.querySelectorAll("input, select")].filter((input) => input.value.trim());
  const valueOf = ({ type, value, checked }) => (type === "checkbox" ? checked : type === "number" ? +value : value);
  return Object.fromEntries(given.map((input) => [input.name, valueOf(input)]));
}
