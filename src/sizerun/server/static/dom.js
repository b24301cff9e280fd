export const byId = (id) => document.getElementById(id);
export const percent = (share, digits = 0) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const number = (count) => Math.round(count).toLocaleString("en");

/** An element. Text among the children stays text. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function table(head, rows) {
  const line = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  return make("div", { className: "scroll", tabIndex: 0 }, make("table", {}, line("th", head), rows.map((row) => line("td", row))));
}

/** The answer to a request. A refusal is thrown, with its `status` and the `settings` that it names. */
export async function call(method, path, body, headers = {}) {
  const plain = body === undefined || body instanceof File;
  const response = await fetch(path, {
    method,
    headers: { "Content-Type": plain ? "application/octet-stream" : "application/json", ...headers },
    body: plain ? body : JSON.stringify(body),
  });
  const text = await response.text();
  const answer = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : text;
  if (!response.ok) throw Object.assign(new Error(answer.detail ?? answer), { status: response.status, settings: answer.settings });
  return answer;
}

/** Null where the shop does not have it yet. */
export const ifThere = (path) => call("GET", path).catch((error) => (error.status === 409 ? null : Promise.reject(error)));
