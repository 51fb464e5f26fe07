// From confirmed labels to a dataset version, and on to a search.

import { get, path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { choice, dialog, field, input } from "../forms.js";
import { outcome } from "../jobs.js";
import { link, notice, refresh, table, toast } from "../ui.js";
import { latestDatasets, retrain } from "./searches.js";

export const same = (one, other) => one.trim().toLowerCase().normalize() === other.trim().toLowerCase().normalize();

/** Tell of a new dataset version, and offer to train on it. */
export function offerRetraining(words, name, { dataset, version }) {
  const body = [
    notice("good", words, " ", link(path`/datasets/${dataset}`, `Version ${version} of ${name}`), " is ready."),
    h("p", "Retraining repeats its last search on the new version. Robots keep their model until you approve another."),
  ];
  dialog("Saved", body, "Retrain now", () => retrain(dataset), { dismiss: "Later" });
}

export async function saveDialog(queue) {
  const [summary, all] = await Promise.all([get(path`/queues/${queue}/summary`), latestDatasets()]);
  const datasets = all.filter((each) => !each.mask_classes);
  const labels = Object.keys(summary.labels).sort();
  const roles = h("div.stack");
  function showRoles() {
    const dataset = datasets.find((each) => each.name === name.value.trim());
    const has = (names, label) => names?.some((each) => same(each, label));
    const ask = (label) =>
      ["Crop", "Weed"].map((role) =>
        choice("radio", `role ${labels.indexOf(label)}`, role, role, {
          required: true,
          "aria-label": `${label}: ${role}`,
        }),
      );
    const columns = {
      Label: (label) => label,
      Plants: (label) => summary.labels[label],
      "It is a": (label) =>
        has(dataset?.classes, label) ? (has(dataset.crops, label) ? "Crop" : "Weed") : h("div.choices", ask(label)),
    };
    const words = dataset
      ? `They join the ${count(dataset.images, "image")} of version ${dataset.version}.`
      : "This begins a new dataset.";
    fill(roles, labels.length > 0 && [h("small", words), table(columns, labels)]);
  }
  const taken = all.some((each) => each.name === queue && each.mask_classes);
  const suggested = taken ? `${queue} plants` : queue;
  const name = input("dataset", { value: suggested, required: true, list: "datasets", oninput: showRoles });
  showRoles();
  const fields = [
    field("Dataset", name),
    h(
      "datalist",
      { id: "datasets" },
      datasets.map((each) => h("option", { value: each.name })),
    ),
    roles,
    summary.open > 0 &&
      h("p.quiet", `${count(summary.open, "plant")} that nobody has confirmed will stay in the queue.`),
    summary.discarded > 0 && h("p.quiet", `${count(summary.discarded, "discarded picture")} will be deleted.`),
  ];
  dialog(`Save ${count(summary.confirmed, "label")}`, fields, "Save", async (values, control) => {
    const named = (role) => labels.filter((_, place) => values.get(`role ${place}`) === role);
    const saving = { dataset: values.get("dataset"), crops: named("Crop"), weeds: named("Weed") };
    const made = await outcome((await post(path`/queues/${queue}/save`, saving)).job, control);
    refresh();
    if (made.dataset) offerRetraining(`${count(made.saved, "plant")} added.`, saving.dataset, made);
    else toast(`${count(made.discarded, "picture")} deleted.`);
  });
}
