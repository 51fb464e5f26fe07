// The parts that pages are made of.

import { blob, isAbort, page, pageSignal } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { ago, number } from "./format.js";

export const go = (where) => location.assign(`#${where}`);
export const refresh = () => dispatchEvent(new Event("refresh"));
export const link = (where, ...children) => h("a", { href: `#${where}` }, children);
export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const when = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));
export const loading = () => h("div.loading", { role: "status", "aria-label": "Loading" });

export function heading(title, { about, back, beside } = {}, ...actions) {
  document.title = `${title} · Cropward`;
  return h(
    "header.heading",
    h(
      "div",
      back && h("a.back", { href: `#${back[0]}` }, icon("back"), back[1]),
      h("div.row", h("h1", title), beside),
      about && h("p.quiet", about),
    ),
    h("div.row", actions),
  );
}

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const empty = (symbol, title, text, ...actions) =>
  h("div.empty", icon(symbol), h("h2", title), h("p.quiet", text), h("div.row", actions));

export function notice(tone, ...children) {
  const symbol = { good: "check", info: "info" }[tone] ?? "warning";
  return h("div.notice", { class: tone }, icon(symbol), h("div", children));
}

/** Something went wrong just now, so a screen reader tells of it at once. A poor verdict is a plain notice. */
export const failure = (...children) => h("div", { role: "alert" }, notice("bad", children));

export const stat = (label, value, note) =>
  h("div.stat", h("span", label), h("strong", value), note && h("small", note));

export const facts = (pairs) =>
  h(
    "dl.facts",
    Object.entries(pairs).map(([name, value]) => value != null && [h("dt", name), h("dd", value)]),
  );

export function toast(text, tone = "good") {
  const shown = h("div.toast", { class: tone, role: tone === "bad" ? "alert" : "status" }, text);
  document.querySelector(".toast")?.remove();
  document.body.append(shown);
  setTimeout(() => shown.remove(), tone === "bad" ? 9000 : 4000);
}

export function complain(error) {
  if (!isAbort(error)) toast(error.message, "bad");
}

/** It is disabled while its action runs, and tells of a failure. */
export function button(label, action, { kind, symbol, ...attributes } = {}) {
  async function onclick() {
    made.disabled = true;
    try {
      await action();
    } catch (error) {
      complain(error);
    }
    made.disabled = false;
  }
  const made = h("button", { type: "button", class: kind, onclick, ...attributes }, symbol && icon(symbol), label);
  return made;
}

/** What `load` gives, once it is there; or the cause of its failure, with a way to try again. */
export function eventually(load) {
  const place = h("div.stack");
  async function attempt() {
    fill(place, loading());
    try {
      fill(place, await load());
    } catch (error) {
      if (!isAbort(error)) fill(place, failure(h("p", error.message), button("Try again", attempt)));
    }
  }
  attempt();
  return place;
}

/** `columns` gives a function of an item for each title. A row with `open` leads to that page when it is tapped. */
export function table(columns, items, open) {
  const cells = Object.entries(columns).filter(([, cell]) => cell);
  function row(item) {
    const onclick = (event) => event.target.closest("a, button") || go(open(item));
    return h(
      "tr",
      open ? { class: "opens", onclick } : {},
      cells.map(([, cell]) => h("td", cell(item))),
    );
  }
  const titles = cells.map(([title]) => h("th", { scope: "col" }, title));
  return h("div.table", h("table", h("thead", h("tr", titles)), h("tbody", items.map(row))));
}

/** A list a page at a time, from a path or from a function like `page`. `reload()` reads the same page again. */
export async function paged(source, render, whenEmpty, size = 25) {
  const place = h("div.stack");
  let [offset, shown] = [0, ""];
  async function show(from = offset) {
    const { items, more } = await (typeof source === "string" ? page(source, from, size) : source(from, size));
    // Drawing the same again would take the focus away, or swallow a tap. Times are told by the minute.
    const now = JSON.stringify([from, items, more, Math.floor(Date.now() / 60_000)]);
    if (now === shown) return;
    [offset, shown] = [from, now];
    const pager = h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.quiet", `${number(offset + 1)} to ${number(offset + items.length)}`),
      button("Previous", () => show(offset - size), { disabled: !offset }),
      button("Next", () => show(offset + size), { disabled: !more }),
    );
    fill(place, items.length || offset ? render(items) : whenEmpty, (more || offset > 0) && pager);
  }
  await show();
  return Object.assign(place, { reload: () => show() });
}

/** A source for `paged` from a list that is at hand. */
export const pagesOf = (all) => (offset, size) => ({
  items: all.slice(offset, offset + size),
  more: all.length > offset + size,
});

const nearing = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearing.unobserve(target);
      target.dispatchEvent(new Event("near"));
    }
  },
  { rootMargin: "600px" },
);

export function showBlob(image, content) {
  image.src = URL.createObjectURL(content);
  return image.decode().finally(() => URL.revokeObjectURL(image.src));
}

/** A picture from the API, fetched with the token when it nears the screen. */
export function picture(where, alt = "") {
  const onnear = () =>
    blob(where)
      .then((content) => showBlob(image, content))
      .catch(() => image.classList.add("missing"));
  const image = h("img.picture", { alt, draggable: "false", onnear });
  nearing.observe(image);
  pageSignal().addEventListener("abort", () => nearing.unobserve(image));
  return image;
}

export const meter = (share, tone) =>
  h("span.meter", { class: tone }, h("span", { style: { width: `${100 * Math.min(share ?? 0, 1)}%` } }));
