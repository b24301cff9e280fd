import { byId, call, make } from "./dom.js";

// The token is in the fragment, which no server or referrer sees.
const token = location.hash.match(/token=([^&]+)/)?.[1];
history.replaceState(null, "", location.pathname);
const post = (path, body) => call("POST", `/shopper/${path}`, body, token && { Authorization: `Bearer ${token}` });
const input = byId("words").elements.text;
let dialog, busy;

const picture = ({ style, picture }) =>
  picture ? make("img", { src: `/shopper/picture?${new URLSearchParams({ style })}`, alt: "" }) : null;

function say(text, className = "", ...more) {
  byId("said").append(make("p", { className }, text, ...more));
  byId("said").scrollTop = byId("said").scrollHeight;
}

async function step(said, request) {
  if (busy) return;
  busy = true;
  byId("trouble").textContent = "";
  try {
    const next = await request();
    if (said) say(said, "mine");
    return (dialog = next);
  } catch (error) {
    byId("trouble").textContent = error.message;
  } finally {
    busy = false;
  }
}

async function turn(said, body) {
  const clicked = byId("choices").contains(document.activeElement);
  if (!(await step(said, () => post(`dialogs/${dialog.id}`, body)))) return;
  show();
  if (clicked) (byId("choices").firstChild ?? byId("products").firstChild ?? input).focus({ preventScroll: true });
}

function show() {
  const { question, products } = dialog;
  const choice = (text, answer, ...more) => make("button", { onclick: () => turn(text, { answer }) }, ...more, text);
  const choices = [];
  if (!question) {
    say(products.length ? "Pick one to see your size, or tell me more." : "Nothing that is in stock fits that.");
  } else {
    say(question.text, "", question.kind === "label" && (picture(question.products[0]) ?? ` ${question.products[0].title}`));
    if (question.kind === "example") choices.push(...question.products.map((one) => choice(one.title, one.style, picture(one))));
    if (question.kind === "choose") choices.push(...question.options.map((option) => choice(option, option)));
    choices.push(...(choices.length ? [choice("None of these", false)] : [choice("Yes", true), choice("No", false)]));
    choices.push(choice("Not sure", null));
  }
  byId("choices").replaceChildren(...choices);
  showProducts(products);
}

function showProducts(products) {
  const card = (one) =>
    make(
      "button",
      { onclick: () => pick(one) },
      picture(one) ?? make("span", { className: "blank" }),
      one.title,
      one.title !== one.style && make("small", {}, one.style),
    );
  byId("products").replaceChildren(...products.map(card));
  byId("products").hidden = false;
  byId("chosen").hidden = true;
}

async function pick(product) {
  const { products } = dialog;
  if (!dialog.picked && !(await step(product.title, () => post(`dialogs/${dialog.id}`, { accept: product.style })))) return;
  dialog = { picked: true, products };
  const [advice, chosen] = [make("div"), byId("chosen")];
  const back = make("button", { onclick: () => (showProducts(products), byId("products").firstChild.focus()) }, "Back to the others");
  advice.addEventListener("sizerun:error", () => advice.after(make("p", {}, "Size advice is not available just now.")));
  const about = make("div", {}, make("h2", {}, product.title), make("p", { className: "quiet" }, product.style), advice, back);
  chosen.replaceChildren(picture(product) ?? "", about);
  byId("choices").replaceChildren();
  byId("products").hidden = true;
  chosen.hidden = false;
  await sizerun.mount(advice, { style: product.style, token });
  chosen.focus();
}

async function start() {
  byId("said").replaceChildren();
  byId("choices").replaceChildren();
  say("Hello. What are you looking for?");
  if (await step("", () => post("dialogs", {}))) showProducts(dialog.products);
}

byId("again").onclick = start;
byId("words").onsubmit = async (event) => {
  event.preventDefault();
  const text = input.value.trim();
  if (!text || busy) return;
  input.value = "";
  if (byId("choices").firstChild) await turn(text, { answer: text });
  else if (dialog && !dialog.picked) await turn(text, { say: text });
  else if (await step(text, () => post("dialogs", { text }))) show();
};
start();
