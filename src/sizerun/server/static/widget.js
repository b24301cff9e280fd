// Size advice for a product page: <script src="https://HOST/widget.js" data-style="STYLE" async></script>
// Optional: data-token (a shopper's token), data-sizes (those in stock, with | between), data-market,
// data-variants (id,colour,size,1 or 0 for in stock; each URL-encoded, with | between) and data-colour-field.
(() => {
  "use strict";
  const script = document.currentScript;
  const STYLE = `
    :host { display: block; margin: 12px 0; }
    :host([hidden]) { display: none; }
    section { padding: 14px 16px; border: 1px solid #8884; border-radius: 12px; } section:focus { outline: none; }
    h3, p { margin: 0 0 6px; } h3 { font-size: 1.15em; } .reason, .note { opacity: .8; }
    .question { margin-top: 12px; font-weight: 600; } [role=alert] { font-weight: 600; margin-top: 8px; }
    .choices, .links { display: flex; flex-wrap: wrap; gap: 8px; align-items: end; } .links { gap: 0 16px; }
    button, select, input { box-sizing: border-box; min-width: 44px; min-height: 44px; padding: 0 12px;
      border: 1px solid #8888; border-radius: 8px; background: none; color: inherit; font: inherit; }
    button, select, summary { cursor: pointer; } button:hover { border-color: currentColor; }
    .links button { padding: 0; border: 0; font-size: .9em; text-decoration: underline; }
    label { display: grid; gap: 2px; font-size: .9em; } input { width: 7.5em; }
    .chances { display: flex; flex-wrap: wrap; gap: 4px 12px; margin: 8px 0; font-variant-numeric: tabular-nums; }
    .chances span { min-width: 64px; padding-bottom: 7px; background: no-repeat bottom left / 100% 4px; }
    summary { padding: 10px 0; font-size: .9em; } .scroll { overflow-x: auto; }
    table { width: 100%; border-collapse: collapse; font-size: .9em; white-space: nowrap; }
    th, td { padding: 5px 8px; border-bottom: 1px solid #8883; text-align: left; } .advised { background: #8882; font-weight: 600; }`;
  const HEADLINES = {
    sold_out: "Sold out",
    size_sold_out: "Your size is probably sold out",
    too_small: "This style may be too small for you",
    too_large: "This style may be too large for you",
    none_fits: "This style may not fit you",
    one_size: "One size",
  };
  const LIMITS = { height_cm: [40, 230], weight_kg: [2, 300], foot_cm: [7, 36] };
  const [INCH, POUND, PATIENCE] = [2.54, 0.45359237, 10_000];

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  }
  const button = (text, onclick) => make("button", { type: "button", onclick }, text);

  /** Guests and each customer of a browser have answers of their own. A token has its customer between two dots. */
  function storeFor(token) {
    const customer = token?.split(".").slice(1, -1).join(".") ?? "";
    return `sizerun:answers:${[...customer].reduce((hash, letter) => (31 * hash + letter.codePointAt()) % 9973, 0)}`;
  }

  /** What this browser remembers, after any `change` to it. Without storage, answers last for the page. */
  let [store, fallback] = [storeFor(), {}];
  function memory(change) {
    try {
      fallback = { ...JSON.parse(localStorage.getItem(store)), ...change };
      if (change) localStorage.setItem(store, JSON.stringify(fallback));
    } catch {
      fallback = { ...fallback, ...change };
    }
    return { people: {}, skipped: [], imperial: navigator.language === "en-US", ...fallback };
  }

  const unitOf = (name) => (name.includes("weight") ? ["kg", "lb", POUND] : ["cm", "in", INCH]);

  /** In centimetres or kilograms. Feet and stones may be typed as 5'6 and 10 st 4. */
  function metric(text, name) {
    text = text.normalize("NFKC").replace(/(\d+?) ?([1357])[/\u2044]([248])/, (_, whole, top, bottom) => +whole + top / bottom);
    const [whole, part = 0] = (text.replace(",", ".").match(/\d+(\.\d+)?/g) ?? []).map(Number);
    if (/st/i.test(text)) return (14 * whole + part) * POUND;
    if (name === "height_cm" && whole < 2.4) return 100 * whole + part;
    if (name === "height_cm" && whole < 8) return (12 * Math.floor(whole) + (part || +(text.match(/[.,](\d+)/)?.[1] ?? 0))) * INCH;
    const imperial = /cm|kg/i.test(text) ? false : /in|"|lb/i.test(text) || memory().imperial;
    return whole * (imperial ? unitOf(name)[2] : 1);
  }

  function chancesOf(chances) {
    const bar = ({ size, probability, sold_out }) => {
      const percent = Math.min(Math.round(100 * probability), 99);
      const element = make("span", {}, `${size} ${percent}%${sold_out ? " (sold out)" : ""}`);
      element.style.backgroundImage = `linear-gradient(90deg, currentColor ${percent}%, #8883 0)`;
      return element;
    };
    return make("p", { className: "chances", ariaLabel: "The chance that each size fits" }, ...chances.flatMap((one) => [bar(one), " "]));
  }

  function chartOf({ of, measures, sizes }, advised, open) {
    const { imperial } = memory();
    const systems = [...new Set(sizes.flatMap((one) => Object.keys(one.other_names)))];
    const row = (tag, cells, className = "") => make("tr", { className }, ...cells.map((cell) => make(tag, {}, cell)));
    const shown = (ends, name) => [...new Set(ends?.map((end) => Math.round((2 * end) / (imperial ? unitOf(name)[2] : 1)) / 2))].join("–");
    const head = ["Size", ...systems, ...measures.map((name) => `${name[0].toUpperCase()}${name.slice(1)} (${unitOf(name)[+imperial]})`)];
    const rows = sizes.map(({ size, other_names, ranges }) => {
      const cells = [size, ...systems.map((one) => other_names[one]), ...ranges.map((ends, at) => shown(ends, measures[at]))];
      return row("td", cells, advised.includes(size) ? "advised" : "");
    });
    const table = make("div", { className: "scroll", tabIndex: 0 }, make("table", {}, row("th", head), ...rows));
    return make("details", { open }, make("summary", {}, `Size chart (${of} measurements)`), table);
  }

  function mount(host, { style, token, sizes, market }) {
    const box = make("section", { tabIndex: -1, ariaLive: "polite", ariaLabel: "Size advice" });
    const root = host.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    root.append(box);
    host.hidden = true;
    store = storeFor(token);
    let [said, asked, advice, latest] = [{}, [], null, 0]; // the answers and the questions on this page

    async function fetchAdvice() {
      const { people, skipped } = memory();
      const response = await fetch(new URL("shopper/advice", script.src), {
        method: "POST",
        credentials: "omit",
        signal: AbortSignal.timeout(PATIENCE),
        headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
        body: JSON.stringify({ style, sizes, market, ...said, asked, skipped, remembered: people }),
      });
      if (response.status === 401 && token) {
        token = null; // a page that was left open goes on as a guest's
        return fetchAdvice();
      }
      if (response.status === 422 && Object.keys(people).length) {
        memory({ people: {}, skipped: [] }); // they are not as this version stores them
        return fetchAdvice();
      }
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.detail);
      return answer;
    }

    // The product page must work without us, so the box shows only once the service has answered.
    async function update() {
      const turn = ++latest;
      try {
        const answer = await fetchAdvice();
        if (turn !== latest) return;
        advice = sizes?.length === 0 ? { ...answer, decision: "abstain", cause: "sold_out", reason: "", chances: [], question: null } : answer;
        show();
        host.dispatchEvent(new CustomEvent("sizerun:advice", { detail: advice, bubbles: true }));
      } catch (error) {
        if (turn !== latest) return;
        host.dispatchEvent(new CustomEvent("sizerun:error", { detail: error.message, bubbles: true }));
        if (advice) fill(make("p", { role: "alert" }, "We could not get your size just now."), button("Try again", update));
      }
    }

    function answer(given) {
      const { topic } = advice.question;
      const { people, skipped } = memory();
      asked = [...new Set([...asked, topic])];
      said = { ...said, ...given };
      if (!given && topic === "tape") memory({ skipped: [...new Set([...skipped, topic])] });
      if (given && !said.wearer) {
        const own = people[advice.department] ?? {};
        const others = (own.wears ?? []).filter((one) => one.category !== given.wears?.[0].category);
        const wears = [...others, ...(given.wears ?? [])].slice(-30);
        memory({ people: { ...people, [advice.department]: { ...own, ...given, wears } } });
      }
      update();
    }

    function startAgain(wearer) {
      if (!wearer && !said.wearer) memory({ people: {}, skipped: [] });
      [said, asked] = [wearer ? { wearer } : {}, []];
      update();
    }

    function fill(...parts) {
      const focused = root.activeElement;
      box.replaceChildren(...parts.filter(Boolean));
      host.hidden = false;
      if (focused) box.focus();
    }

    function show() {
      const { decision, size, other_size, reason, cause, chances, chart, question, known, uses_answers } = advice;
      if (question?.topic === "wearer") return fill(make("h3", {}, "Find your size"), questionOf(question));
      if (cause === "unknown_style" && host.className === "sizerun") return; // a product page is better off without
      const why = HEADLINES[cause] ? reason.replace(/^.*?\. ?/, "") : reason;
      const isOpen = decision === "abstain" && !HEADLINES[cause];
      const unsure = question ? "Find your size" : chances.length ? "Your likeliest sizes" : "We don't know your size";
      const headline = HEADLINES[cause] ?? { recommend: `We recommend size ${size}`, between: `Size ${size} or ${other_size}` }[decision];
      const links = [
        (uses_answers || asked.length > 0) && button("Change my answers", () => startAgain()),
        (known || uses_answers) && !said.wearer && button("For someone else", () => startAgain("someone else")),
      ];
      fill(
        make("h3", {}, headline ?? unsure),
        why && !(isOpen && question && !chances.length) && make("p", { className: "reason" }, why),
        chances.length > 0 && chancesOf(chances),
        question && questionOf(question),
        chart && chartOf(chart, [size, other_size], root.querySelector("details")?.open || (isOpen && !question)),
        make("div", { className: "links" }, ...links),
      );
    }

    function questionOf(question, at = 0) {
      const part = make("div");
      const { brand, sizes, text } = question.brands?.[at] ?? question;
      const again = (next, selector) => {
        part.replaceWith(next);
        next.querySelector(selector).focus();
      };
      const choices = make(question.fields ? "form" : "div", { className: "choices", role: "group", ariaLabel: text });
      if (question.options) choices.append(...question.options.map((one) => button(one.label, () => answer(one.answer))));
      if (sizes) choices.append(...sizes.map((size) => button(size, () => answer({ wears: [{ brand, size, category: question.category }] }))));
      if (question.fields) choices.append(...fieldsOf(question.fields, choices), make("button", {}, "Next"));
      choices.append(button("Not sure", () => answer(null)));
      if (question.fields) {
        const { imperial } = memory();
        const change = () => (memory({ imperial: !imperial }), again(questionOf(question), "input"));
        choices.append(button(imperial ? "Use cm and kg" : "Use inches and pounds", change));
      }
      if (question.brands?.length > 1) {
        const options = question.brands.map((one, index) => new Option(one.brand ?? "Other brands", "", false, index === at));
        const onchange = (event) => again(questionOf(question, event.target.selectedIndex), "select");
        choices.append(make("select", { ariaLabel: "Another brand", onchange }, ...options));
      }
      part.append(make("p", { className: "question" }, text), choices);
      return part;
    }

    function fieldsOf(fields, form) {
      const { imperial } = memory();
      const inputs = fields.map(({ name }) => {
        const isFeet = imperial && name === "height_cm";
        const input = make("input", { name, inputMode: isFeet ? "text" : "decimal", autocomplete: "off", placeholder: !isFeet ? "" : advice.department === "children" ? "4'2" : "5'6" });
        return Object.assign(input, { oninput: () => inputs.forEach((one) => one.setCustomValidity("")) });
      });
      form.onsubmit = (event) => {
        event.preventDefault();
        const filled = inputs.filter((input) => input.value.trim());
        const values = filled.map((input) => [input.name, Math.round(10 * metric(input.value, input.name)) / 10]);
        const within = ([name, value]) => value >= (LIMITS[name]?.[0] ?? 35) && value <= (LIMITS[name]?.[1] ?? 220);
        const wrong = filled.length ? filled[values.findIndex((one) => !within(one))] : inputs[0];
        if (!wrong) return answer(Object.fromEntries(values));
        wrong.setCustomValidity(`Give this in ${unitOf(wrong.name)[+imperial]}.`);
        wrong.reportValidity();
      };
      const unit = (name) => (imperial && name === "height_cm" ? "ft, in" : unitOf(name)[+imperial]);
      return fields.map(({ name, label }, at) => make("label", {}, `${label} (${unit(name)})`, inputs[at]));
    }

    host.setSizes = (inStock) => {
      if (String(inStock) !== String(sizes)) (sizes = inStock), update();
    };
    return update();
  }

  /** Tells a `host` the sizes in stock of whichever colour the page's own form has chosen. */
  function followColour(host, listed, colourField) {
    const variants = listed.split("|").map((one) => one.split(",").map((part) => decodeURIComponent(part.replaceAll("+", " "))));
    const valueOf = (selector) => document.querySelector(selector)?.value;
    function follow() {
      const id = valueOf('form[action*="/cart/add"] [name="id"]') ?? new URLSearchParams(location.search).get("variant");
      const colour = colourField ? valueOf(`[name="${CSS.escape(colourField)}"]`) : variants.find((one) => one[0] === id)?.[1];
      if (colour === undefined) return;
      const inStock = variants.filter(([, own, , stocked]) => stocked === "1" && (!colour || !own || own === colour));
      host.setSizes([...new Set(inStock.map((one) => one[2]))]);
    }
    // A theme may fetch the variant before it sets the form, and swatches may only be clicked.
    for (const kind of ["change", "click"]) document.addEventListener(kind, () => [0, 400, 1500].forEach((wait) => setTimeout(follow, wait)));
    follow();
  }

  window.sizerun = { mount };
  const { style, token, sizes, market, variants, colourField } = script.dataset;
  if (style && (sizes !== "" || variants)) {
    const host = make("div", { className: "sizerun" });
    script.after(host);
    mount(host, { style, token, market: market || undefined, sizes: sizes?.split("|").filter(Boolean) });
    if (variants) followColour(host, variants, colourField);
  }
})();
