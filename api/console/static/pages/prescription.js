// What a sprayer loads.

import { download, may, path, poll, post, Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { area, percent, sum } from "../format.js";
import { choice, choices, field, form, more, numberInput, select, submitButton } from "../forms.js";
import { outcome, stateBadge } from "../jobs.js";
import { button, card, notice, paged, table, when } from "../ui.js";
import { geoJsonInput } from "./flights.js";

async function geoJson(file) {
  try {
    return file.name ? JSON.parse(await file.text()) : null;
  } catch {
    throw new Refusal(`${file.name} is not GeoJSON.`);
  }
}

function prescriptionForm(where, done) {
  const status = h("div");
  const herbicide = (value, text) => choice("radio", "selective", value, text, { required: true });
  const fields = [
    h(
      "div.columns",
      field("Rate, in litres a hectare", numberInput("rate", null, { min: 0.01, inputmode: "decimal" })),
      h("div"),
    ),
    choices(
      "The herbicide",
      herbicide("yes", "Is selective: spray uncertain plants too"),
      herbicide("no", "Harms the crop: spare it, and uncertain plants"),
    ),
    more(
      "More options",
      h(
        "div.columns",
        field("Side of a cell, in metres", numberInput("cell", 0.25, { min: 0.05 })),
        field("Margin around a plant, in metres", numberInput("buffer", 0.1, { min: 0 })),
        field("Smallest patch, in m²", numberInput("smallest_patch", 0, { min: 0 })),
        field(
          "ISOXML",
          select("isoxml_version", [
            [4, "Version 4"],
            [3, "Version 3, for older terminals"],
          ]),
        ),
        field("Field boundary, as GeoJSON", geoJsonInput("boundary")),
        field("Zones not to spray, as GeoJSON", geoJsonInput("no_spray")),
      ),
    ),
    status,
  ];
  return form(fields, submitButton("Make the prescription"), async (values) => {
    const numbers = ["rate", "cell", "buffer", "smallest_patch", "isoxml_version"];
    const { job } = await post(`${where}/prescriptions`, {
      ...Object.fromEntries(numbers.map((name) => [name, +values.get(name)])),
      selective: values.get("selective") === "yes",
      boundary: await geoJson(values.get("boundary")),
      no_spray: await geoJson(values.get("no_spray")),
    });
    await outcome(job, { status }).finally(() => fill(status));
    await done();
  });
}

function columns(flight) {
  const total = ({ fields }, name) => sum(fields.map((each) => each[name]));
  const whenMade = (cell) => (each) => (each.state === "succeeded" ? cell(each) : "–");
  const figure = (value, ...note) => h("div.figure", h("strong", value), h("small", note));
  const litres = (value) => `${+value.toPrecision(3)} L`;
  function save(each) {
    if (each.state !== "succeeded") return each.error ?? stateBadge(each.state);
    const name = `${flight.name}-${each.spec.rate}-litres-a-hectare.zip`;
    return button("Download", () => download(path`/prescriptions/${each.id}/files`, name), { symbol: "download" });
  }
  return {
    Rate: ({ spec, created_at }) =>
      figure(`${spec.rate} L/ha`, spec.selective ? "selective" : "spares the crop", " · ", when(created_at)),
    Sprayed: whenMade((each) =>
      figure(area(total(each, "treated_square_metres")), `of ${area(total(each, "field_square_metres"))}`),
    ),
    Needs: whenMade((each) =>
      figure(litres(total(each, "litres")), `${litres(total(each, "litres_for_everything"))} for everything`),
    ),
    "Mapped weeds hit": whenMade((each) => each.fields.map((one) => percent(one.mapped_weeds_covered, 0)).join(", ")),
    "": save,
  };
}

export async function prescriptionCard(where, flight) {
  if (flight.fields.every((each) => each.pixel_metres == null)) {
    return card(
      "Prescription",
      notice("info", "A sprayer needs positions, and this image has none. Upload a GeoTIFF."),
    );
  }
  const none = !may("engineer") && h("p.quiet", "None has been made yet.");
  const list = await paged(`${where}/prescriptions`, (some) => table(columns(flight), some), none, 5);
  poll(list.reload, 5000);
  return card(
    "Prescription",
    h("p.quiet", "A zip for the sprayer's terminal, with ISOXML, a shapefile and GeoJSON."),
    may("engineer") && prescriptionForm(where, list.reload),
    list,
  );
}
