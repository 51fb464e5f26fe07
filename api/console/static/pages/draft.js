// An upload whose crops are not marked yet.

import { may, post, Refusal, remove } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { choice, choices, form, input, submitButton } from "../forms.js";
import { outcome } from "../jobs.js";
import { button, card, go, notice, refresh, table } from "../ui.js";
import { datasetPath } from "./datasets.js";

function classChoices({ classes, found, crops }) {
  const one = (name) =>
    choice("checkbox", "crops", name, [name, " ", name in found && h("small", count(found[name], "image"))], {
      checked: crops.includes(name),
    });
  return choices("Crops, which robots must keep", classes.map(one));
}

function maskChoices({ mask_values }) {
  const swatch = (value) => value.startsWith("#") && h("i.swatch", { style: { background: value } });
  const columns = {
    "In the masks": (value) => h("div.row", swatch(value), value),
    Class: (value) => input(`class ${value}`, { required: true, pattern: "[^,=]+", "aria-label": `Class of ${value}` }),
    Role: (value) => choice("checkbox", "crops", value, "Crop", { "aria-label": `${value} is a crop` }),
  };
  return [table(columns, mask_values), h("small", "Give the class soil to a value that is no plant.")];
}

function marks(dataset, values) {
  if (!values.has("crops")) throw new Refusal("Tick at least one crop.");
  if (dataset.format !== "masks") return { crops: values.getAll("crops") };
  const named = (value) => values.get(`class ${value}`).trim();
  const mask_classes = dataset.mask_values.map((value) => `${named(value)}=${value}`).join(",");
  return { crops: values.getAll("crops").map(named), mask_classes };
}

export function draftCard(dataset) {
  if (!may("engineer")) return notice("info", "An engineer has yet to mark its crops.");
  const [where, status] = [datasetPath(dataset), h("div")];
  async function submit(values) {
    const { job } = await post(`${where}/crops`, marks(dataset, values));
    await outcome(job, { status }).finally(() => status.replaceChildren());
    refresh();
  }
  const drop = button("Delete this upload", () => remove(where).then(() => go("/datasets")));
  return card(
    "Which of these are crops?",
    h("p.quiet", `The upload was read as ${dataset.format}.`),
    form(
      [
        dataset.format === "masks" ? maskChoices(dataset) : classChoices(dataset),
        notice("warn", "Whatever you leave unticked is a weed, and robots will remove it."),
        status,
      ],
      [drop, submitButton("Make the dataset")],
      submit,
    ),
  );
}
