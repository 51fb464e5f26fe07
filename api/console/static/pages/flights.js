import { get, may, path, poll } from "../api.js";
import { h } from "../dom.js";
import { dropZone, upload } from "../files.js";
import { area, sum } from "../format.js";
import { dialog, field, input, more, numberInput, select } from "../forms.js";
import { stateBadge } from "../jobs.js";
import { card, empty, go, heading, link, paged, table, when } from "../ui.js";

export const flightPath = ({ id }) => path`/flights/${id}`;
export const geoJsonInput = (name) => input(name, { type: "file", accept: ".geojson,.json" });

async function flightDialog({ file, name, about }) {
  const earlier = (await get("/maps")).filter((each) => each.state === "succeeded");
  const models = [["", "Learn from this flight"], ...earlier.map((each) => [each.id, `Use that of ${each.name}`])];
  const fields = [
    h("p.quiet", about),
    field("Name", input("name", { value: name, required: true })),
    field(
      "Bands",
      input("bands", { placeholder: "As the file says" }),
      "Leave it empty for an ordinary camera. For a colour-infrared one it may be nir,green,red.",
    ),
    more(
      "More options",
      field("Field boundary, as GeoJSON", geoJsonInput("boundary"), "What lies outside it is not mapped."),
      h(
        "div.columns",
        field("Time to spend, in seconds", numberInput("budget_seconds", 150, { min: 10 })),
        earlier.length > 0 && field("Model", select("model_from", models)),
      ),
    ),
  ];
  dialog("Map this flight", fields, "Upload", async (values, control) => {
    if (!values.get("boundary").name) values.delete("boundary");
    go(flightPath(await upload("/maps", { ...Object.fromEntries(values), file }, control)));
  });
}

function flown({ fields }) {
  const squareMetres = sum(fields.map((each) => each.flown_square_metres ?? 0));
  return squareMetres ? area(squareMetres) : "–";
}

const COLUMNS = {
  Flight: (flight) => link(flightPath(flight), flight.name),
  State: (flight) => stateBadge(flight.state),
  Area: flown,
  Added: (flight) => when(flight.created_at),
};

export async function flightsPage() {
  const none = empty("flights", "No flights yet", "A flight needs no labels: its rows tell crop from weed.");
  const list = await paged("/maps", (flights) => card(null, table(COLUMNS, flights, flightPath)), none);
  poll(list.reload, 5000);
  const hint = "A GeoTIFF or a photo, or a folder or an archive of them.";
  return [
    heading("Flights", { about: "From a drone's image to a weed map, and on to the sprayer." }),
    may("engineer") && dropZone("Drop a drone image here", hint, flightDialog, { bare: true }),
    list,
  ];
}
