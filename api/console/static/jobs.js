// A job, watched until it ends.

import { get, may, path, poll, post, Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { duration } from "./format.js";
import { badge, button } from "./ui.js";

const STATES = {
  queued: ["Waiting"],
  running: ["Running", "info"],
  succeeded: ["Done", "good"],
  ready: ["Ready", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled"],
};

export const isLive = (state) => state === "queued" || state === "running";
export const stateBadge = (state) => badge(...(STATES[state] ?? [state]));

/** A bar with words. `show(share, text, aside)` moves it. */
export function progress() {
  const [bar, words, aside] = [h("progress", { "aria-label": "Progress" }), h("span"), h("span.quiet")];
  function show(share, text, beside = "") {
    if (share) bar.value = share;
    else bar.removeAttribute("value");
    words.textContent = text;
    aside.textContent = beside;
  }
  return Object.assign(h("div.progress", h("div.row.apart", words, aside), bar), { show });
}

export const showJob = (bar, job) =>
  bar.show(job.progress, job.message, job.seconds_left > 2 ? `about ${duration(job.seconds_left)} left` : "");

/** Show a job's progress in `place`, and give the job once it has ended, however it did. */
export function watch(id, place) {
  const bar = progress();
  fill(place, bar);
  return poll(async () => {
    const job = await get(path`/jobs/${id}`);
    showJob(bar, job);
    return !isLive(job.state) && job;
  }, 500);
}

export const cancel = (id) => post(path`/jobs/${id}/cancel`);

/** The job's result; or its error, thrown. If `signal` aborts first, the job is cancelled. */
export async function outcome(id, { status, signal }) {
  const stop = () => cancel(id).catch(() => {});
  signal?.addEventListener("abort", stop);
  const job = await watch(id, status).finally(() => signal?.removeEventListener("abort", stop));
  if (job.state !== "succeeded") throw new Refusal(job.error ?? "It was cancelled.");
  return job.result;
}

export const cancelButton = (id) => may("engineer") && button("Cancel", () => cancel(id));
