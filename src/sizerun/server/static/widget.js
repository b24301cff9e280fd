// Size advice for a product page: <script src="https://HOST/widget.js" data-style="STYLE"></script>
// Optional: data-token (a shopper's token), data-sizes (those in stock, with | between), data-market.
(() => {
  "use strict";
  const script = document.currentScript;
  const STYLE = `
    :host { display: block; margin: 12px 0; }
    :host([hidden]) { display: none; }
    section { padding: 14px 16px; border: 1px solid #8884; border-radius: 12px; }
    h3, p { margin: 0 0 6px; } h3 { font-size: 1.15em; } .reason { opacity: .8; }
    .question { margin-top: 12px; font-weight: 600; }
    .choices { display: flex; flex-wrap: wrap; gap: 8px; }
    button, select { min-width: 44px; min-height: 44px; padding: 0 12px; border: 1px solid #8888; border-radius: 8px;
      background: none; color: inherit; font: inherit; cursor: pointer; }
    button:hover { border-color: currentColor; } section:focus { outline: none; }`;

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  }

  function mount(host, { style, token, sizes, market }) {
    const box = make("section", { tabIndex: -1, ariaLive: "polite", ariaLabel: "Size advice" });
    const root = host.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    root.append(box);
    host.hidden = true;

    async function ask(wears) {
      const response = await fetch(new URL("shopper/advice", script.src), {
        method: "POST",
        credentials: "omit",
        headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
        body: JSON.stringify({ style, sizes, market, ...wears }),
      });
      if (response.status === 401 && token) {
        token = null; // a page that was left open goes on as a guest's
        return ask(wears);
      }
      const advice = await response.json();
      if (!response.ok) throw new Error(advice.detail);
      show(advice, wears);
      host.dispatchEvent(new CustomEvent("sizerun:advice", { detail: advice, bubbles: true }));
    }

    // The product page must work without us, so a failure only hides the box.
    const update = (wears) =>
      ask(wears).catch((error) => {
        host.hidden = true;
        host.dispatchEvent(new CustomEvent("sizerun:error", { detail: error.message, bubbles: true }));
        console.warn("sizerun:", error.message);
      });

    function show(advice, wears) {
      const { decision, size, other_size, reason, question } = advice;
      const headline = {
        recommend: `We recommend size ${size}`,
        between: `Size ${size} or ${other_size}`,
        abstain: question ? "Find your size" : "We don't know your size",
      }[decision];
      const focused = root.activeElement;
      box.replaceChildren(make("h3", {}, headline));
      if (decision !== "abstain" || !question) box.append(make("p", { className: "reason" }, reason));
      if (question) box.append(questionOf(advice, 0));
      if (wears) box.append(make("button", { onclick: () => update() }, "Change my answer"));
      host.hidden = false;
      if (focused) box.focus();
    }

    function questionOf(advice, at) {
      const { brands } = advice.question;
      const { brand, sizes, text } = brands[at];
      const part = make("div");
      const choose = (event) => {
        const next = questionOf(advice, event.target.selectedIndex);
        part.replaceWith(next);
        next.querySelector("select").focus();
      };
      const options = brands.map((one, index) => new Option(one.brand ?? "Other brands", "", false, index === at));
      part.append(
        make("p", { className: "question" }, text),
        make(
          "div",
          { className: "choices", role: "group", ariaLabel: text },
          ...sizes.map((size) => make("button", { onclick: () => update({ wears_brand: brand, wears_size: size }) }, size)),
          make("button", { onclick: () => show({ ...advice, question: null }) }, "Not sure"),
          brands.length > 1 && make("select", { ariaLabel: "Another brand", onchange: choose }, ...options),
        ),
      );
      return part;
    }

    return update();
  }

  window.sizerun = { mount };
  const { style, token, sizes, market } = script.dataset;
  if (style && sizes !== "") {
    const host = make("div", { className: "sizerun" });
    script.after(host);
    mount(host, { style, token, market, sizes: sizes?.split("|").filter(Boolean) });
  }
})();
