import { download, get, may, path, post, Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { recipe, removesTooFew, safetyColumns, safetyStats, standing, versionApi, versionPath } from "../figures.js";
import { dropZone, upload } from "../files.js";
import { bytes, capital, count, number, percent, percentExact } from "../format.js";
import { choice, dialog, field, select } from "../forms.js";
import { outcome } from "../jobs.js";
import { runButton } from "../mlflow.js";
import { badge, button, card, eventually, facts, failure, go, heading, link, notice, table, when } from "../ui.js";
import { approveButton } from "./approval.js";
import { latestDatasets } from "./searches.js";

const GROUPS = { crop: "Crop", weed: "Weed", unknown: "Unknown" };

function safetyNotice(version) {
  const target = percentExact(version.max_ckr);
  if (removesTooFew(version)) {
    return notice("bad", "It removes too few weeds to be approved. Search for longer, or with more images.");
  }
  const crops = count(version.held_out_crops, "crop");
  const evidence =
    version.unit === "frames"
      ? `It was tested on ${count(version.held_out_crops, "frame")} with crops that it had never seen.`
      : `It removed ${number(version.held_out_removed)} of ${crops} held out from training.`;
  if (version.certified) return notice("good", `${evidence} That certifies it for your limit of ${target}.`);
  return notice(
    "warn",
    h("p", `${evidence} That is not enough to certify your limit of ${target}.`),
    h("p", version.next_step.match(/To certify .*?\.(?= To use)/)?.[0]),
  );
}

async function besideApproved(version) {
  const both = await get(`${versionApi(version)}/comparison`).catch((error) => {
    if (error.status !== 404 && error.status !== 409) throw error;
    return error;
  });
  if (both instanceof Refusal) return both.status === 409 && notice("info", both.message);
  const name = (side) => `Version ${side.version}, ${side === both.approved ? "approved" : "this one"}`;
  return card(
    "Beside the approved version",
    table({ Version: name, ...safetyColumns }, [both.candidate, both.approved]),
    h("p.quiet", `Both on the same ${number(both.candidate.images)} test images, which neither has learnt from.`),
  );
}

function tried({ shows, plants, picture }) {
  const photo = h("img.photo", { src: `data:image/jpeg;base64,${picture}`, alt: "The photo" });
  if (shows === "plant") {
    const [{ label, group, action, confidence }] = plants;
    const words = [
      h("div.row", h("strong.decision", capital(action)), badge(GROUPS[group], group)),
      h("p", `Most like ${label} (${percent(confidence, 0)}).`),
      group === "unknown" && h("p.quiet", "It is not sure enough, and what is in doubt is kept."),
    ];
    return h("div.tried", photo, h("div.stack.tight", words));
  }
  const found = (group) => plants.filter((plant) => plant.group === group).length;
  const counts = h(
    "div.row",
    badge(`${count(found("weed"), "weed")} to remove`, "weed"),
    badge(`${count(found("crop"), "crop")} to keep`, "crop"),
    badge(`${found("unknown")} unknown, kept`, "unknown"),
  );
  return [counts, photo];
}

function tryCard(version) {
  const status = h("div.stack");
  let [photo, shows, asking] = [null, version.unit === "frames" ? "frame" : "plant", null];
  async function ask() {
    asking?.abort();
    const { signal } = (asking = new AbortController());
    try {
      fill(status, tried(await upload(`${versionApi(version)}/try`, { file: photo, shows }, { status, signal })));
    } catch (error) {
      if (!signal.aborted) fill(status, failure(error.message));
    }
  }
  function onchange({ target }) {
    shows = target.value;
    if (photo) ask();
  }
  function onchosen({ file }) {
    photo = file;
    ask();
  }
  const kind = (value, text) => choice("radio", "shows", value, text, { checked: value === shows, onchange });
  return card(
    "Try it on a photo",
    h("div.choices", kind("plant", "One plant"), kind("frame", "A frame with many plants")),
    dropZone("Drop a photo here", "It is not stored.", onchosen, { single: true, accept: "image/*,.heic,.tif,.tiff" }),
    status,
  );
}

async function recalibrateDialog(version) {
  const options = (await latestDatasets()).map((each) => [each.id, `${each.name}, version ${each.version}`]);
  const fields = [
    h("p", "More labelled crops can certify a lower limit. This makes a new version from them, with no training."),
    field("Dataset with new images", select("dataset", options)),
  ];
  dialog("Recalibrate", fields, "Recalibrate", async (values, control) => {
    const { job } = await post(`${versionApi(version)}/recalibrate`, { dataset: values.get("dataset") });
    go(versionPath((await outcome(job, control)).versions[0]));
  });
}

export async function versionPage(model, wanted) {
  const where = versionApi({ model, version: wanted });
  const version = await get(where);
  const save = (label, part, suffix) =>
    button(label, () => download(`${where}/${part}`, `${model}-${version.version}.${suffix}`), { symbol: "download" });
  const details = facts({
    Made: when(version.created_at),
    "Learnt from": link(path`/datasets/${version.dataset}`, "its dataset"),
    Training: recipe(version),
    "Recalibrated from": version.recalibrated_from && `version ${version.recalibrated_from}`,
    "On trial with": version.approved_for.join(", ") || null,
    Members: version.members.map((member) => h("div", `${member.name}, ${number(member.params)} parameters`)),
    Size: bytes(version.bundle_bytes),
    Speed: `${version.latency_ms.toFixed(1)} ms a ${version.unit === "frames" ? "frame" : "plant"}, on one core`,
  });
  return [
    heading(
      `${model}, version ${version.version}`,
      { back: [path`/models/${model}`, model], beside: standing(version) },
      runButton("Run in MLflow", version.mlflow_run_id),
      approveButton(version, "primary"),
    ),
    card(null, safetyStats(version), safetyNotice(version)),
    !version.approved && eventually(() => besideApproved(version)),
    may("engineer") && tryCard(version),
    card(
      "Details",
      details,
      h(
        "div.row",
        save("Report", "report", "html"),
        save("Bundle", "bundle", "bundle"),
        may("engineer") && button("Recalibrate", () => recalibrateDialog(version)),
      ),
    ),
  ];
}
