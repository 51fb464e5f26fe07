// A dataset version, with its health report.

import { download, get, may, path } from "../api.js";
import { fill, h } from "../dom.js";
import { capital, count, number, percent, percentExact, percentUp } from "../format.js";
import { select } from "../forms.js";
import { isLive, watch } from "../jobs.js";
import {
  badge,
  button,
  card,
  eventually,
  failure,
  heading,
  meter,
  notice,
  paged,
  pagesOf,
  picture,
  refresh,
  stat,
  table,
} from "../ui.js";
import { corrections } from "./corrections.js";
import { datasetPath, datasetState } from "./datasets.js";
import { draftCard } from "./draft.js";
import { searchButton } from "./searches.js";

const TONES = { problem: "bad", warning: "warn", note: "info" };
const SHOWN = 24;

function gallery(where, images, note, editing) {
  const figures = images.map((image) => {
    const label = editing ? editing.label(image) : h("span", image.label);
    const shown = picture(`${where}/images/${image.index}/picture`, image.name);
    return h("figure", { title: image.name }, shown, label, note(image));
  });
  return h("div.gallery", figures);
}

const fileName = (image) => h("small", image.name.split("/").at(-1));
const firstOf = (shown, all) => all > shown && h("small", `The first ${number(shown)} of ${number(all)}.`);

function summary({ images, unit, classes, certifiable, sizes }) {
  const { ckr, held_out_crops, max_ckr, more_crops_needed } = certifiable;
  const more = more_crops_needed ? `; ${percentExact(max_ckr)} takes ${number(more_crops_needed)} more` : "";
  return h(
    "div.stats",
    stat(capital(unit), number(images), `in ${count(classes.length, "class", "classes")}`),
    stat("Can certify a CKR down to", percentUp(ckr), `by ${number(held_out_crops)} crops held out${more}`),
    sizes &&
      stat(
        "Usual size",
        sizes.median.join(" × "),
        `from ${sizes.smallest.join(" × ")} to ${sizes.largest.join(" × ")}`,
      ),
  );
}

function classesCard({ classes }) {
  const most = Math.max(...classes.map((each) => each.images));
  const split = (name) => (each) => number(each.splits[name]);
  const columns = {
    Class: (each) =>
      h(
        "div.row.tight",
        each.name,
        each.role !== each.name && badge(capital(each.role), each.role === "crop" && "crop"),
      ),
    Images: (each) => h("div.figure", number(each.images), meter(each.images / most)),
    Train: split("train"),
    Validate: split("validation"),
    Calibrate: split("calibration"),
    Test: split("test"),
  };
  return card("Classes", table(columns, classes));
}

async function doubtsCard(where, doubts, editing) {
  if (!doubts?.count) return null;
  const guess = (image) =>
    h("small", { class: image.dangerous && "alarming" }, `model: ${image.guess} ${percent(image.confidence, 0)}`);
  return card(
    `${count(doubts.count, "label")} in doubt`,
    h(
      "p.quiet",
      `Version ${doubts.version} of ${doubts.model} sees something else. Red marks a weed that looks like a crop.`,
    ),
    await paged(pagesOf(doubts.images), (images) => gallery(where, images, guess, editing), null, SHOWN),
    firstOf(doubts.images.length, doubts.count),
  );
}

async function setsCard(where, title, words, { count: all, sets }, editing) {
  const render = (some) =>
    h(
      "div.sets",
      some.map((images) => gallery(where, images.slice(0, 4), fileName, editing)),
    );
  return (
    all > 0 && card(title, h("p.quiet", words), await paged(pagesOf(sets), render, null, 6), firstOf(sets.length, all))
  );
}

async function skippedCard({ count: all, files }) {
  const render = (some) => table({ File: (each) => each.file, Why: (each) => capital(each.reason) }, some);
  return (
    all > 0 &&
    card(`${count(all, "file")} left out`, await paged(pagesOf(files), render, null, 10), firstOf(files.length, all))
  );
}

async function report(dataset) {
  const where = datasetPath(dataset);
  const [health, versions] = await Promise.all([get(`${where}/health`), get(path`/datasets?name=${dataset.name}`)]);
  const latest = Math.max(...versions.map((each) => each.version ?? 0));
  const editing = may("engineer") && !dataset.mask_classes && dataset.version === latest && corrections(dataset);
  const findings = health.findings.map(({ level, message }) => notice(TONES[level], message));
  return [
    card(
      "Health",
      summary(health),
      h("div.stack.tight", findings.length ? findings : notice("good", "Nothing is amiss.")),
    ),
    classesCard(health),
    await doubtsCard(where, health.doubts, editing),
    await setsCard(where, "One image under two labels", "One of the labels is wrong.", health.conflicts, editing),
    await setsCard(where, "Copies", "They lie in one split, and count as one plant.", health.duplicates),
    await skippedCard(health.skipped),
    imagesCard(where, health.classes),
    editing && editing.bar,
  ];
}

function imagesCard(where, classes) {
  const place = h("div");
  function show(label) {
    const source = `${where}/images${label && path`?label=${label}`}`;
    fill(
      place,
      eventually(() => paged(source, (images) => gallery(where, images, fileName), null, SHOWN)),
    );
  }
  const options = [["", "All classes"], ...classes.map(({ name }) => [name, name])];
  show("");
  const filter = select("label", options, "", { "aria-label": "Class", onchange: ({ target }) => show(target.value) });
  return card(null, h("div.row.apart", h("h2", "Images"), h("div", filter)), place);
}

export async function datasetPage(id) {
  const where = datasetPath({ id });
  const dataset = await get(where);
  const top = (...actions) =>
    heading(dataset.name, { back: ["/datasets", "Datasets"], beside: datasetState(dataset) }, ...actions);
  if (dataset.state === "draft") return [top(), draftCard(dataset)];
  if (isLive(dataset.state)) {
    const running = card(null);
    watch(dataset.job, running).then((job) => (job.error ? fill(running, failure(job.error)) : refresh()));
    return [top(), running];
  }
  if (dataset.state !== "ready")
    return [top(), failure((await get(path`/jobs/${dataset.job}`)).error ?? "It was cancelled.")];
  const save = (label, format) =>
    button(
      label,
      () => download(`${where}/export?format=${format}`, `${dataset.name}-${dataset.version}-${format}.zip`),
      { symbol: "download" },
    );
  return [
    top(save("Folders", "folders"), save("COCO", "coco"), searchButton(dataset)),
    eventually(() => report(dataset)),
  ];
}
