import { every, may, path, poll, post, Refusal } from "../api.js";
import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { choice, choices, dialog, field, more, numberInput, select } from "../forms.js";
import { stateBadge } from "../jobs.js";
import { button, card, empty, go, heading, link, paged, table, when } from "../ui.js";

const OBJECTIVES = { dm: "DM, which spares crops", nmw: "NMW, which shuns only the worst errors", cce: "CCE, plain" };

export const searchTitle = (search) => Object.values(search.spec.models).join(", ");
export const searchPath = (search) => path`/searches/${search.id}`;

/** The latest ready version of each. */
export async function latestDatasets() {
  const ready = (await every("/datasets")).filter((each) => each.state === "ready");
  return [...Map.groupBy(ready, (each) => each.name).values()].map(([latest]) => latest);
}

/** Ask for a search's options and start it. Without a `dataset`, the person chooses. */
export async function searchDialog(dataset) {
  const offered = dataset ? [dataset] : await latestDatasets();
  if (!offered.length) throw new Refusal("A search needs a dataset. Upload one first.");
  const datasetChoice = (each) =>
    choice("checkbox", "datasets", each.id, `${each.name}, version ${each.version}`, { checked: offered.length === 1 });
  const fields = [
    choices("Learn from", offered.map(datasetChoice)),
    h(
      "div.columns",
      field("Time to spend, in minutes", numberInput("minutes", 10, { min: 0.1 }), "It ends within this time."),
      field(
        "Crops it may remove, in %",
        numberInput("max_ckr", 1, { min: 0.01, max: 99 }),
        "Lower is safer, and leaves more weeds.",
      ),
    ),
    more(
      "For engineers",
      choices(
        "Objectives: each makes a version",
        Object.entries(OBJECTIVES).map(([key, text]) =>
          choice("checkbox", "objectives", key, text, { checked: key === "dm" }),
        ),
      ),
      h(
        "div.columns",
        field("Parameters of a member, at most", numberInput("max_params", 300_000, { min: 1, step: 1 })),
        field("Members", numberInput("members", 3, { min: 1, max: 7, step: 1 })),
        field("Weeds it must remove, in %", numberInput("min_weed_removal", 50, { min: 0, max: 100 })),
        field(
          "Data usage",
          select("data_usages", [
            ["complete", "Complete"],
            ["sampled", "Sampled"],
          ]),
        ),
        field("Seed", numberInput("seed", 0, { min: 0, step: 1 })),
      ),
    ),
  ];
  dialog("Start a search", fields, "Start", async (values) => {
    if (!values.has("datasets")) throw new Refusal("Tick at least one dataset.");
    if (!values.has("objectives")) throw new Refusal("Tick at least one objective.");
    const share = (name) => +(values.get(name) / 100).toPrecision(10);
    const started = await post("/searches", {
      ...Object.fromEntries(["datasets", "objectives", "data_usages"].map((name) => [name, values.getAll(name)])),
      ...Object.fromEntries(["max_params", "members", "seed"].map((name) => [name, +values.get(name)])),
      budget_seconds: 60 * values.get("minutes"),
      max_ckr: share("max_ckr"),
      min_weed_removal: share("min_weed_removal"),
    });
    go(searchPath(started));
  });
}

export const searchButton = (dataset) =>
  may("engineer") && button("Start a search", () => searchDialog(dataset), { kind: "primary" });

export const retrain = async (datasetId) => go(searchPath(await post(path`/datasets/${datasetId}/retrain`)));

export async function searchesPage() {
  const columns = {
    Model: (search) => link(searchPath(search), searchTitle(search)),
    State: (search) => stateBadge(search.state),
    Time: (search) => duration(search.spec.budget_seconds),
    Made: (search) => (search.result ? count(search.result.versions.length, "version") : "–"),
    Started: (search) => when(search.created_at),
  };
  const list = await paged(
    "/searches",
    (searches) => card(null, table(columns, searches, searchPath)),
    empty("searches", "No searches yet", "Start one once you have a dataset."),
  );
  poll(list.reload, 5000);
  const about = "A search finds small networks for your plants, trains them, and makes a version of a model.";
  return [heading("Searches", { about }, searchButton()), list];
}
