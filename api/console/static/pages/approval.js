// Giving a version to the robots, and taking it back.

import { every, may, path, post } from "../api.js";
import { h } from "../dom.js";
import { removesTooFew, safetyStats, versionApi } from "../figures.js";
import { percentExact, percentUp } from "../format.js";
import { choice, choices, dialog, more } from "../forms.js";
import { button, notice, refresh, toast } from "../ui.js";

async function approveDialog(version) {
  const robots = [...new Set((await every("/robots")).map((robot) => robot.name))];
  const risk = `I accept that it may remove up to ${percentUp(version.ckr_upper_bound)} of the crops`;
  const fields = [
    safetyStats(version),
    !version.certified && [
      notice("warn", `The test images do not show that it stays within ${percentExact(version.max_ckr)} of the crops.`),
      choice("checkbox", "accept", "yes", risk, { required: true }),
    ],
    robots.length > 0 &&
      more(
        "Only for some robots, at first",
        choices(
          "With none ticked, all get it",
          robots.map((name) => choice("checkbox", "robots", name, name)),
        ),
      ),
    h("p.quiet", "Robots take it the next time they ask. You can roll back."),
  ];
  dialog(`Approve version ${version.version} of ${version.model}?`, fields, "Approve", async (values) => {
    await post(`${versionApi(version)}/approve`, {
      accept_ckr_bound: version.certified ? null : version.ckr_upper_bound,
      robots: values.has("robots") ? values.getAll("robots") : null,
    });
    toast(`Version ${version.version} is approved.`);
    refresh();
  });
}

export const approveButton = (version, kind) =>
  may("engineer") &&
  !version.approved &&
  button("Approve", () => approveDialog(version), { kind, disabled: removesTooFew(version) });

export function rollBackButton(model) {
  const words = h("p", "The latest approval is undone, and robots go back to the version that they had before it.");
  async function rollBack() {
    const { version } = await post(path`/models/${model}/rollback`);
    toast(`Robots go back to version ${version}.`);
    refresh();
  }
  const ask = () => dialog(`Roll back ${model}?`, words, "Roll back", rollBack, { kind: "danger" });
  return may("engineer") && button("Roll back", ask, { symbol: "undo" });
}
