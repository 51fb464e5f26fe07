import { every, get, page, path } from "../api.js";
import { h } from "../dom.js";
import { safetyStats, verdict, versionApi, versionPath, versionsTable } from "../figures.js";
import { badge, card, empty, heading, link, notice, paged, pagesOf, table, when } from "../ui.js";
import { approveButton, rollBackButton } from "./approval.js";
import { searchButton } from "./searches.js";

/** Each model with the figures of the version that robots get, or else of its latest. */
export async function modelsWithVersions(offset, limit) {
  const { items, more } = await page("/models", offset, limit);
  const shown = (model) =>
    get(versionApi({ model: model.name, version: model.approved_version ?? model.latest_version }));
  return { items: await Promise.all(items.map(async (model) => ({ ...model, shown: await shown(model) }))), more };
}

export function modelCard({ name, approved_version, latest_version, shown }) {
  const newer = approved_version && latest_version > approved_version;
  return h(
    "a.card.opens",
    { href: `#${path`/models/${name}`}` },
    h(
      "div.row",
      h("h2", name),
      approved_version ? badge(`Version ${approved_version} approved`, "solid") : badge("None approved"),
      (newer || !approved_version) && badge(`Latest: version ${latest_version}`, "info"),
    ),
    safetyStats(shown),
  );
}

export async function modelsPage() {
  const none = empty("models", "No models yet", "A search makes one from a dataset.", searchButton());
  return [
    heading("Models", { about: "Robots get a version only once you approve it." }),
    await paged(modelsWithVersions, (models) => models.map(modelCard), none, 10),
  ];
}

const HISTORY = {
  What: (each) => `${each.action === "approve" ? "Approved" : "Rolled back to"} version ${each.version}`,
  For: (each) => each.robots?.join(", ") ?? "All robots",
  By: (each) => each.by,
  When: (each) => when(each.created_at),
};

export async function modelPage(name) {
  const where = path`/models/${name}`;
  const [versions, approvals] = await Promise.all([every(`${where}/versions`), page(`${where}/approvals`, 0, 2)]);
  const approved = versions.find((version) => version.approved);
  const [list, history] = await Promise.all([
    paged(pagesOf(versions.reverse()), (some) => versionsTable(some, { action: approveButton })),
    paged(`${where}/approvals`, (some) => card("History", table(HISTORY, some)), null, 10),
  ]);
  return [
    heading(name, { back: ["/models", "Models"] }, approvals.items.length > 1 && rollBackButton(name)),
    approved
      ? card(
          null,
          h(
            "div.row",
            h("h2", "Robots get ", link(versionPath(approved), `version ${approved.version}`)),
            verdict(approved),
          ),
          safetyStats(approved),
        )
      : notice("info", "No version is approved for all robots yet."),
    card("Versions", list),
    history,
  ];
}
