// The REST API. The token travels in a header and never in a cookie, so no other page can act through the browser.

const KEY = "cropward-token";
const ROLES = ["robot", "viewer", "engineer", "admin"];
const OUT_OF_REACH = "The service does not answer. Check the connection, and that it is running.";

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export const session = {
  /** The answer of `/info`, once signed in. */
  info: null,
  /** Kept for this tab alone: MLflow's pages share the origin, and could read what is kept for all tabs. */
  token: sessionStorage.getItem(KEY),

  async open(token) {
    if (!/^[ -~]+$/.test(token)) throw new Refusal("That is not a token. Copy it again, whole.", 401);
    this.token = token;
    this.info = await get("/info");
    sessionStorage.setItem(KEY, token);
  },
  close() {
    sessionStorage.removeItem(KEY);
    this.token = this.info = null;
  },
};

export const may = (role) => ROLES.indexOf(session.info.role) >= ROLES.indexOf(role);

/** A template tag: path`/models/${name}` escapes each value. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

let visit = new AbortController();

/** End the reading and polling of the page that is being left. Writes carry on. */
export function leavePage() {
  visit.abort();
  visit = new AbortController();
}

export const pageSignal = () => visit.signal;
export const isAbort = (error) => error.name === "AbortError";

function refusal(status, problem) {
  if (status === 401 && session.info) dispatchEvent(new Event("signed-out"));
  return new Refusal(problem?.detail ?? `The service answered with the status ${status}.`, status);
}

async function call(method, where, { body, signal } = {}) {
  const headers = { Authorization: `Bearer ${session.token}`, ...(body && { "Content-Type": "application/json" }) };
  const options = { method, headers, signal, body: body && JSON.stringify(body) };
  const response = await fetch(`v1${where}`, options).catch((error) => {
    throw isAbort(error) ? error : new Refusal(OUT_OF_REACH);
  });
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  return response;
}

const read = (where, signal = visit.signal) => call("GET", where, { signal });

export const get = async (where) => (await read(where)).json();
export const post = async (where, body) => (await call("POST", where, { body })).json();
export const remove = (where) => call("DELETE", where);
export const blob = async (where, signal) => (await read(where, signal)).blob();

export async function page(where, offset, limit) {
  const response = await read(`${where}${where.includes("?") ? "&" : "?"}offset=${offset}&limit=${limit}`);
  return { items: await response.json(), more: response.headers.has("Link") };
}

export async function every(where) {
  const all = [];
  for (let more = true; more;) {
    const next = await page(where, all.length, 1000);
    all.push(...next.items);
    more = next.more;
  }
  return all;
}

/** A multipart POST. Unlike fetch, XMLHttpRequest tells how far an upload is. */
export function send(where, fields, { onprogress, signal } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const form = new FormData();
    for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
    request.open("POST", `v1${where}`);
    request.setRequestHeader("Authorization", `Bearer ${session.token}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => onprogress?.(event.loaded / event.total);
    request.onload = () =>
      request.status < 300 ? resolve(request.response) : reject(refusal(request.status, request.response));
    request.onerror = () => reject(new Refusal(`The upload broke off. ${OUT_OF_REACH}`));
    request.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}

export async function download(where, name) {
  const href = URL.createObjectURL(new Blob([await (await call("GET", where)).blob()]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Call `step` until it gives something, through any outage of the service, and for as long as the page is shown. */
export async function poll(step, milliseconds) {
  const { signal } = visit;
  for (;;) {
    try {
      const value = await step();
      document.body.classList.remove("offline");
      if (value) return value;
    } catch (error) {
      if (!(error instanceof Refusal) || (error.status >= 400 && error.status < 500)) throw error;
      document.body.classList.add("offline");
    }
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 5000 : milliseconds));
    signal.throwIfAborted();
  }
}
