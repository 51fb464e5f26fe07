import { download, get, may, path, poll } from "../api.js";
import { legend, lineChart } from "../chart.js";
import { fill, h } from "../dom.js";
import { recipe, versionApi, versionsTable } from "../figures.js";
import { duration, number, percent, percentExact } from "../format.js";
import { dialog } from "../forms.js";
import { cancel, isLive, stateBadge, watch } from "../jobs.js";
import { runButton } from "../mlflow.js";
import { badge, button, card, facts, failure, heading, notice, refresh, table, when } from "../ui.js";
import { searchPath, searchTitle } from "./searches.js";

const TRIALS_SHOWN = 12;

function curvesCard(members, live) {
  const drawn = members.filter(({ curves }) => curves.epoch?.length);
  if (!drawn.length) return live && card("Learning", h("p.quiet", "Curves appear once the chosen networks train."));
  const ensembles = Map.groupBy(drawn, (member) => `${member.model}: ${recipe(member)}`);
  return [...ensembles].reverse().map(([title, team]) => {
    const lines = (name) => team.map(({ curves }) => curves[name].map((value, at) => [curves.epoch[at], value]));
    const xTitle = "passes over the training images";
    return card(
      `Learning · ${title}`,
      h(
        "div.columns",
        lineChart("Accuracy on validation images", lines("val_accuracy"), {
          xTitle,
          format: (share) => `${+(100 * share).toFixed(1)}%`,
        }),
        lineChart("Loss on validation images", lines("val_loss"), { xTitle, format: (loss) => +loss.toFixed(3) }),
      ),
      legend(team.map((member) => member.name)),
    );
  });
}

function trialsCard(trials) {
  const columns = {
    Network: ({ candidate, chosen }) => h("div.row.tight", candidate.family, chosen && badge("Chosen", "good")),
    Input: ({ candidate }) => `${candidate.side} px`,
    Parameters: (trial) => number(trial.params),
    Accuracy: (trial) => percent(trial.accuracy),
    Loss: (trial) => trial.loss.toFixed(3),
  };
  const title = `Networks tried${trials.length > TRIALS_SHOWN ? `: the best ${TRIALS_SHOWN} of ${trials.length}` : ""}`;
  return trials.length > 0 && card(title, table(columns, trials.slice(0, TRIALS_SHOWN)));
}

function confirmCancel(search) {
  const words = h("p", "It stops at once and makes no version.");
  dialog("Stop this search?", words, "Stop it", () => cancel(search.job), { kind: "danger", dismiss: "Let it run" });
}

async function ending(search) {
  if (search.state === "cancelled") return notice("info", "This search was cancelled, and made no version.");
  if (search.state === "failed") return failure((await get(path`/jobs/${search.job}`)).error);
  const versions = await Promise.all(search.result.versions.map((each) => get(versionApi(each))));
  return card("What it made", versionsTable(versions, { withModel: true }));
}

export async function searchPage(id) {
  const where = searchPath({ id });
  const search = await get(where);
  const [live, { spec }] = [isLive(search.state), search];
  const [running, learning] = [card(null), h("div.stack")];
  let drawn;
  async function draw() {
    const [members, trials] = await Promise.all([get(`${where}/curves`), get(`${where}/trials`)]);
    const now = JSON.stringify([members, trials]);
    if (now !== drawn) fill(learning, curvesCard(members, live), trialsCard(trials));
    drawn = now;
  }
  await draw();
  if (live) {
    watch(search.job, running).then(refresh);
    poll(draw, 2000);
  }
  const asked = facts({
    Started: when(search.created_at),
    "Time to spend": duration(spec.budget_seconds),
    "Crops it may remove": percentExact(spec.max_ckr),
    Objectives: spec.objectives.join(", ").toUpperCase(),
    Members: `${spec.members}, of at most ${number(spec.max_params)} parameters each`,
  });
  return [
    heading(
      `Search for ${searchTitle(search)}`,
      { back: ["/searches", "Searches"], beside: !live && stateBadge(search.state) },
      runButton("Runs in MLflow", search.mlflow_run_id),
      search.result && button("Report", () => download(`${where}/report`, "report.html"), { symbol: "download" }),
      live && may("engineer") && button("Cancel search", () => confirmCancel(search), { kind: "danger" }),
    ),
    live ? running : await ending(search),
    learning,
    card("What was asked", asked),
  ];
}
