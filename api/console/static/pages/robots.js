import { may, path, poll } from "../api.js";
import { h } from "../dom.js";
import { percent, secondsSince } from "../format.js";
import { badge, button, card, empty, heading, link, paged, table, when } from "../ui.js";
import { tokenDialog } from "./access.js";

const SILENT_SECONDS = 300;

/** Pairs of words and a tone. */
export function robotStates(robot) {
  if (!robot.heard_at) return [["Never heard from"]];
  const states = [
    robot.drift && ["Meets more unknown plants", "bad"],
    robot.approved_version &&
      robot.version !== robot.approved_version && [`Due for version ${robot.approved_version}`, "warn"],
    secondsSince(robot.heard_at) > SILENT_SECONDS && ["Silent"],
  ].filter(Boolean);
  return states.length ? states : [robot.approved_version ? ["Up to date", "good"] : ["Nothing approved", "warn"]];
}

const COLUMNS = {
  Robot: (robot) => h("strong", robot.name),
  Model: (robot) => (robot.model ? link(path`/models/${robot.model}`, robot.model) : "–"),
  Runs: (robot) => (robot.version ? `Version ${robot.version}` : "–"),
  State: (robot) =>
    h(
      "div.row.tight",
      robotStates(robot).map((state) => badge(...state)),
    ),
  "Unknown plants": (robot) =>
    robot.unknown_rate == null
      ? "–"
      : h("div.figure", percent(robot.unknown_rate), h("small", `usually ${percent(robot.usual_unknown_rate)}`)),
  "Last heard": (robot) => (robot.heard_at ? when(robot.heard_at) : "–"),
};

export async function robotsPage() {
  const none = empty("robots", "No robots yet", "Each robot needs a token of its own, which an admin makes.");
  const list = await paged("/robots", (robots) => card(null, table(COLUMNS, robots)), none, 50);
  poll(list.reload, 5000);
  const add = may("admin") && button("Add a robot", () => tokenDialog("robot"), { kind: "primary", symbol: "plus" });
  return [heading("Robots", { about: "Which version each robot runs, and how it fares." }, add), list];
}
