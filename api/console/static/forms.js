// Fields, and the dialog that holds them.

import { isAbort } from "./api.js";
import { fill, h } from "./dom.js";
import { failure } from "./ui.js";

export const field = (label, control, hint) =>
  h("div.field", h("label", h("span", label), control), hint && h("small", hint));

export const input = (name, attributes) => h("input", { name, autocomplete: "off", ...attributes });

export const numberInput = (name, value, attributes) =>
  input(name, { type: "number", step: "any", required: true, value, ...attributes });

/** `options` are pairs of a value and its text. */
export const select = (name, options, chosen, attributes) =>
  h(
    "select",
    { name, ...attributes },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

export const choice = (type, name, value, label, attributes) =>
  h("label.choice", h("input", { type, name, value, ...attributes }), h("span", label));

export const choices = (legend, ...children) => h("fieldset", h("legend", legend), h("div.choices", children));
export const more = (summary, ...children) => h("details", h("summary", summary), h("div.stack", children));

/**
 * A form. `submit(values)` gets its FormData. What that throws is shown in the form, which keeps what was typed.
 */
export function form(children, actions, submit) {
  const trouble = h("div");
  const fields = h("fieldset.stack", children);
  async function onsubmit(event) {
    event.preventDefault();
    const values = new FormData(made);
    const go = made.querySelector("[type=submit]");
    fill(trouble);
    fields.disabled = go.disabled = true;
    try {
      await submit(values);
    } catch (error) {
      if (!isAbort(error)) fill(trouble, failure(error.message)).scrollIntoView({ block: "nearest" });
    }
    fields.disabled = go.disabled = false;
  }
  const made = h("form.stack", { onsubmit }, fields, trouble, h("div.row.end", actions));
  return made;
}

export const submitButton = (label, kind = "primary") => h("button", { type: "submit", class: kind }, label);

/**
 * A form in a dialog, which closes when `submit(values, {signal, status})` is through.
 * `signal` aborts when the person closes it, and `status` is a place to show progress. With no `action`, it only tells.
 */
export function dialog(title, children, action, submit, { kind, dismiss = action ? "Cancel" : "Close" } = {}) {
  const closing = new AbortController();
  const status = h("div");
  const actions = [
    h("button", { type: "button", onclick: () => shown.close() }, dismiss),
    action && submitButton(action, kind),
  ];
  const body = form([children, status], actions, async (values) => {
    try {
      await submit(values, { signal: closing.signal, status });
    } finally {
      fill(status);
    }
    shown.close();
  });
  function onclose() {
    closing.abort();
    shown.remove();
  }
  const shown = h("dialog", { "aria-label": title, onclose }, h("h2", title), body);
  document.body.append(shown);
  shown.showModal();
  return shown;
}
