import { every, may, path } from "../api.js";
import { h } from "../dom.js";
import { dropZone, upload } from "../files.js";
import { number } from "../format.js";
import { dialog, field, input } from "../forms.js";
import { outcome, stateBadge } from "../jobs.js";
import { badge, card, empty, go, heading, link, paged, table, when } from "../ui.js";

export const datasetPath = ({ id }) => path`/datasets/${id}`;

async function uploadDialog({ file, name, about }) {
  const names = new Set((await every("/datasets")).map((each) => each.name));
  const hint = "A name that exists gets a new version, of these images alone.";
  const fields = [
    h("p.quiet", about),
    field("Name", input("name", { value: name, required: true, list: "datasets" }), hint),
    h(
      "datalist",
      { id: "datasets" },
      [...names].map((value) => h("option", { value })),
    ),
  ];
  dialog("Upload a dataset", fields, "Upload", async (values, control) => {
    const accepted = await upload("/datasets", { name: values.get("name"), draft: "true", file }, control);
    await outcome(accepted.job, control);
    go(datasetPath(accepted));
  });
}

export function datasetState(dataset) {
  if (dataset.state === "draft") return badge("Mark the crops", "warn");
  if (dataset.state !== "ready") return stateBadge(dataset.state);
  return [badge(`Version ${dataset.version}`), dataset.auto_labelled && badge("Labelled automatically", "warn")];
}

const whenReady = (cell) => (dataset) => (dataset.state === "ready" ? cell(dataset) : "–");

const COLUMNS = {
  Dataset: (dataset) => h("div.row.tight", link(datasetPath(dataset), dataset.name), datasetState(dataset)),
  Images: whenReady((dataset) => number(dataset.images)),
  Crops: whenReady((dataset) => dataset.crops.join(", ")),
  "Weed classes": whenReady((dataset) => dataset.classes.length - dataset.crops.length),
  Added: (dataset) => when(dataset.created_at),
};

export async function datasetsPage() {
  const formats =
    "A folder or an archive: a folder for each class, a table of labels, masks, YOLO, COCO or Pascal VOC.";
  const none = empty("datasets", "No datasets yet", "A dataset is photos of your crops and weeds, with their labels.");
  return [
    heading("Datasets", { about: "Labelled photos to learn from. A version never changes." }),
    may("engineer") && dropZone("Drop labelled photos here", formats, uploadDialog),
    await paged("/datasets", (datasets) => card(null, table(COLUMNS, datasets, datasetPath)), none),
  ];
}
