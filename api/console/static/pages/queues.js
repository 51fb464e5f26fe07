import { every, may, path, post } from "../api.js";
import { h } from "../dom.js";
import { dropZone, upload } from "../files.js";
import { count, number } from "../format.js";
import { dialog, field, input, more, select } from "../forms.js";
import { outcome } from "../jobs.js";
import { card, empty, go, heading, link, paged, table, toast } from "../ui.js";

const EXTRACTIONS = [
  ["hsv", "By colour (HSV)"],
  ["exg", "By excess green"],
  ["ndvi", "By NDVI, from near-infrared"],
];

const queuePath = ({ name }) => path`/label/${name}`;

/** The field for the model that guesses, or nothing while there is no model. */
export async function guesserField(preferred, nobody) {
  const models = (await every("/models")).map(({ name }) => name);
  const chosen = models.includes(preferred) ? preferred : models.length === 1 ? models[0] : "";
  const options = [["", nobody], ...models.map((name) => [name, name])];
  const hint = "A guess is only a suggestion until you confirm it.";
  return models.length > 0 && field("Model that guesses the labels", select("model", options, chosen), hint);
}

export async function arrange(queue, values, control) {
  const { job } = await post(path`/queues/${queue}/arrange`, { model: values.get("model") || null });
  return outcome(job, control);
}

async function framesDialog({ file, name, about }) {
  const fields = [
    h("p.quiet", about),
    field(
      "Name of the queue",
      input("name", { value: name, required: true }),
      "Best the name of the dataset to add to.",
    ),
    await guesserField(name, "None"),
    more(
      "How plants are found",
      field("Method", select("extraction", EXTRACTIONS)),
      field("Bands, for NDVI", input("bands", { placeholder: "nir,green,red" })),
    ),
  ];
  dialog("Cut the plants out of these frames", fields, "Upload", async (values, control) => {
    const { model, ...options } = Object.fromEntries(values);
    const found = await outcome((await upload("/frames", { ...options, file }, control)).job, control);
    const skipped = found.skipped.length ? ` ${count(found.skipped.length, "file")} could not be read.` : "";
    if (!found.plants) throw new Error(`No plants were found in ${count(found.frames, "frame")}. Try another method.`);
    await arrange(found.queue, values, control);
    toast(`${count(found.plants, "plant")} found in ${count(found.frames, "frame")}.${skipped}`);
    go(queuePath({ name: found.queue }));
  });
}

export async function queuesPage() {
  const columns = { Queue: (queue) => link(queuePath(queue), queue.name), Plants: (queue) => number(queue.plants) };
  const none = empty(
    "label",
    "Nothing waits for a label",
    "Plants come here from your frames, and from unsure robots.",
  );
  return [
    heading("Label", { about: "Name the plants that a model does not know yet, and it learns from them." }),
    may("engineer") &&
      dropZone("Drop field photos here", "A folder or an archive. Their plants are cut out.", framesDialog),
    await paged("/queues", (queues) => card(null, table(columns, queues, queuePath)), none),
  ];
}
