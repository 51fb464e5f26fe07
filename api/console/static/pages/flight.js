// A flight's map over its photo.

import { download, get, may, path, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { area, capital, number, percent } from "../format.js";
import { choice, dialog, input, select } from "../forms.js";
import { cancelButton, isLive, watch } from "../jobs.js";
import { button, card, failure, go, heading, link, notice, refresh, stat } from "../ui.js";
import { Viewer } from "../viewer.js";
import { prescriptionCard } from "./prescription.js";

const TILE_SIDE = 256;
const KEY = { crop: "Crop", weed: "Weed", uncertain: "Uncertain", unmapped: "Not mapped" };

function fieldView(where, field, place) {
  const layer = (name, opacity) => ({ opacity, tile: (...at) => `${where}/fields/${place}/${name}/${at.join("/")}` });
  const [photo, weeds, rows] = [{ ...layer("photo", 1), smooth: true }, layer("weeds", 0.8), layer("rows", 0.8)];
  const [width, height] = [field.width, field.height].map((side) => Math.ceil(side / field.step));
  const viewer = new Viewer({ width, height, tileSide: TILE_SIDE }, [photo, weeds, rows]);
  function oninput() {
    const shown = (name) => +controls.querySelector(`[name=${name}]`).checked;
    weeds.opacity = shown("weeds") * strength.value;
    rows.opacity = shown("rows") * strength.value;
    viewer.redraw();
  }
  const strength = input("strength", { type: "range", min: 0.1, max: 1, step: 0.05, value: 0.8 });
  const controls = h(
    "div.row",
    { oninput },
    choice("checkbox", "weeds", "shown", "Weed map", { checked: true }),
    choice("checkbox", "rows", "shown", "Rows", { checked: true }),
    h("label.row.slider", h("span.quiet", "Strength"), strength),
  );
  const key = Object.entries(KEY).map(([name, text]) => h("li", h("i", { class: `on-map-${name}` }), text));
  const spacing = field.row_spacing_metres && `${Math.round(100 * field.row_spacing_metres)} cm apart`;
  return [
    h("div.row.apart", controls, h("ul.legend", key)),
    viewer.element,
    h(
      "div.stats",
      stat("Weed cover", percent(field.cover.weed), `and ${percent(field.cover.uncertain)} uncertain`),
      stat("Crop cover", percent(field.cover.crop)),
      stat("Rows", number(field.rows), spacing),
      field.flown_square_metres != null && stat("Area flown", area(field.flown_square_metres)),
    ),
  ];
}

function mapCard(where, fields) {
  const view = h("div.stack", fieldView(where, fields[0], 0));
  const onchange = ({ target }) => fill(view, fieldView(where, fields[target.value], target.value));
  const options = fields.map(({ name }, place) => [place, name]);
  return card(null, fields.length > 1 && select("field", options, 0, { "aria-label": "Image", onchange }), view);
}

function filesCard(where, flight) {
  const save = (name) =>
    button(name, () => download(where + path`/files/${name}`, name.replaceAll("/", " ")), { symbol: "download" });
  const patches = link(path`/datasets/${flight.dataset}`, "a dataset of automatically labelled patches");
  return card(
    "Files",
    h("div.row", flight.files.map(save)),
    flight.dataset && h("p.quiet", "It also made ", patches, "."),
  );
}

function deleteButton(where, flight) {
  const words = h("p", "Its map and its prescriptions go too. This cannot be undone.");
  const erase = () => remove(where).then(() => go("/flights"));
  const ask = () => dialog(`Delete ${flight.name}?`, words, "Delete", erase, { kind: "danger" });
  return may("engineer") && button("Delete", ask);
}

export async function flightPage(id) {
  const where = path`/maps/${id}`;
  const flight = await get(where);
  const top = (action) => heading(flight.name, { back: ["/flights", "Flights"] }, action);
  if (isLive(flight.state)) {
    const running = card(null);
    watch(flight.job, running).then(refresh);
    return [top(cancelButton(flight.job)), running];
  }
  if (flight.state !== "succeeded") {
    const why = flight.error
      ? failure(flight.error.replaceAll("--bands", "Bands:"))
      : notice("info", "It was cancelled.");
    return [top(deleteButton(where, flight)), why];
  }
  return [
    top(deleteButton(where, flight)),
    flight.notes.map((note) => notice("info", note)),
    flight.skipped.map(({ file, reason }) => notice("warn", `${file} got no map. ${capital(reason)}`)),
    mapCard(where, flight.fields),
    await prescriptionCard(where, flight),
    filesCard(where, flight),
  ];
}
