import { every, get, may, path } from "../api.js";
import { h, icon } from "../dom.js";
import { count } from "../format.js";
import { isLive, watch } from "../jobs.js";
import { card, heading, link, refresh } from "../ui.js";
import { modelCard, modelsWithVersions } from "./models.js";
import { robotStates } from "./robots.js";
import { searchPath, searchTitle } from "./searches.js";

const MODELS_SHOWN = 4;

function firstSteps(done) {
  const steps = [
    ["/datasets", "Upload labelled plants", "A folder or an archive. Then mark which classes are crops."],
    ["/searches", "Start a search", "It trains a model in the time that you give it."],
    ["/models", "Approve a version", "After you have seen how many crops and weeds it removes."],
    ["/robots", "Connect a robot", "It follows whatever you approve."],
  ];
  const step = ([where, title, text], place) =>
    h(
      "li",
      { class: done[place] ? "done" : place === done.indexOf(false) && "now" },
      link(
        where,
        h("span.mark", done[place] ? icon("check") : place + 1),
        h("div", h("strong", title), h("p.quiet", text)),
      ),
    );
  return card("From photos to the field", h("ol.steps", steps.map(step)));
}

function running(search) {
  const place = h("div");
  watch(search.job, place).then(refresh);
  return h("a.card.opens", { href: `#${searchPath(search)}` }, h("h2", `Search for ${searchTitle(search)}`), place);
}

function attention(queues, robots) {
  const troubled = robots.filter((robot) => robotStates(robot).some(([, tone]) => tone === "bad" || tone === "warn"));
  const row = (where, symbol, words) => h("li", link(where, icon(symbol), h("span", words), icon("next")));
  const rows = [
    ...queues.map(({ name, plants }) =>
      row(path`/label/${name}`, "label", `${count(plants, "plant waits", "plants wait")} for a label in ${name}`),
    ),
    ...(troubled.length
      ? [row("/robots", "robots", `${count(troubled.length, "robot needs", "robots need")} a look`)]
      : []),
  ];
  return rows.length > 0 && card("To do", h("ul.todo", rows));
}

export async function homePage() {
  const [models, datasets, searches, queues, robots] = await Promise.all([
    modelsWithVersions(0, MODELS_SHOWN),
    get("/datasets?limit=1"),
    get("/searches?limit=20"),
    get("/queues?limit=5"),
    every("/robots"),
  ]);
  const approved = models.items.some((model) => model.approved_version);
  const done = [datasets.length > 0, models.items.length > 0, approved, robots.length > 0];
  return [
    heading("Overview", { about: "Weeds go, crops stay, and whatever is in doubt is kept." }),
    searches
      .filter((search) => isLive(search.state))
      .slice(0, 3)
      .map(running),
    attention(queues, robots),
    models.items.map(modelCard),
    models.more && h("p", link("/models", "All models")),
    done.includes(false) && (may("engineer") || !done[1]) && firstSteps(done),
  ];
}
