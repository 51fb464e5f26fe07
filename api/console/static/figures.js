// A version's figures. CKR is drawn here alone, so that it never appears without its bound and weed removal.

import { path } from "./api.js";
import { h } from "./dom.js";
import { percent, percentExact, percentUp } from "./format.js";
import { badge, link, meter, stat, table, when } from "./ui.js";

export const versionPath = (version) => path`/models/${version.model}/${version.version}`;
export const versionApi = (version) => path`/models/${version.model}/versions/${version.version}`;
export const recipe = (version) => `${version.objective.toUpperCase()}, ${version.data_usage} data`;
export const removesTooFew = (version) => version.weed_removal < version.min_weed_removal;

const bound = (scores) => `at most ${percentUp(scores.ckr_upper_bound)}`;

export const safetyStats = (version) =>
  h(
    "div.stats",
    stat("Crops removed (CKR)", percentUp(version.ckr), `${bound(version)}, with 95% confidence`),
    stat("Weeds removed", percent(version.weed_removal), `the floor is ${percentExact(version.min_weed_removal)}`),
    stat("Accuracy", percent(version.accuracy), `${percent(version.unknown_rate)} kept as unknown`),
  );

/** Columns for `table`. */
export const safetyColumns = {
  "Crops removed (CKR)": (scores) => h("div.figure", h("strong", percentUp(scores.ckr)), h("small", bound(scores))),
  "Weeds removed": (scores) => h("div.figure", h("strong", percent(scores.weed_removal)), meter(scores.weed_removal)),
  Accuracy: (scores) => percent(scores.accuracy),
};

export function verdict(version) {
  if (removesTooFew(version)) return badge("Too few weeds removed", "bad");
  return version.certified ? badge(`Within ${percentExact(version.max_ckr)}`, "good") : badge("Not certified", "warn");
}

export const standing = (version) =>
  version.approved ? badge("Approved", "solid") : version.approved_for.length > 0 && badge("On trial", "info");

export function versionsTable(versions, { withModel, action } = {}) {
  const name = (version) =>
    h(
      "div.figure",
      h(
        "div.row.tight",
        link(versionPath(version), withModel ? `${version.model}, version ` : "Version ", version.version),
        standing(version),
      ),
      h("small", recipe(version), " · ", when(version.created_at)),
    );
  return table({ Version: name, ...safetyColumns, Safety: verdict, "": action }, versions, versionPath);
}
