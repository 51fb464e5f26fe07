// Ways into MLflow's own pages, which sit behind the token.

import { post, session } from "./api.js";
import { button } from "./ui.js";

/** A button that opens a run in a new tab, or nothing if MLflow does not have the run. */
export function runButton(label, runId) {
  async function show() {
    const { url } = await post("/mlflow/session");
    open(`${url}#/runs/${runId}`, "_blank", "noopener,noreferrer");
  }
  return Boolean(session.info.mlflow_url && runId) && button(label, show, { symbol: "outside" });
}
