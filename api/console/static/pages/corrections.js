// Mending a dataset's labels, which makes its next version.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { dialog, select } from "../forms.js";
import { outcome } from "../jobs.js";
import { button, go } from "../ui.js";
import { datasetPath } from "./datasets.js";
import { offerRetraining } from "./saving.js";

const DROP = "";

/** `label(image)` gives a control for an image's label, and `bar` offers to save once one is changed. */
export function corrections(dataset) {
  const changed = new Map();
  const bar = h("div.unsaved", { hidden: true });
  const options = [...dataset.classes.map((name) => [name, name]), [DROP, "Leave it out"]];

  async function save(_, control) {
    const labels = Object.fromEntries([...changed].filter(([, label]) => label !== DROP));
    const drop = [...changed.keys()].filter((digest) => !(digest in labels));
    const made = await outcome((await post(`${datasetPath(dataset)}/corrections`, { labels, drop })).job, control);
    const offer = () => offerRetraining(`${count(changed.size, "image")} corrected.`, dataset.name, made);
    addEventListener("hashchange", offer, { once: true });
    go(datasetPath({ id: made.dataset }));
  }

  function label(image) {
    function onchange({ target }) {
      if (target.value === image.label) changed.delete(image.digest);
      else changed.set(image.digest, target.value);
      target.classList.toggle("changed", changed.has(image.digest));
      const words = h("p", `This makes version ${dataset.version + 1} of ${dataset.name}. The present one stays.`);
      const ask = () => dialog("Save the corrections?", words, "Save", save);
      fill(bar, button(`Save ${count(changed.size, "correction")}`, ask, { kind: "primary" })).hidden = !changed.size;
    }
    const attributes = {
      "aria-label": `Label of ${image.name}`,
      class: changed.has(image.digest) && "changed",
      onchange,
    };
    return select("label", options, changed.get(image.digest) ?? image.label, attributes);
  }
  return { label, bar };
}
