// Files and folders from the person's device. A folder goes up as a tar that is never copied into memory.

import { Refusal, send } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { bytes, count, percent, sum } from "./format.js";
import { progress } from "./jobs.js";
import { complain } from "./ui.js";

const BLOCK = 512;
const ARCHIVE = /\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$/i;
const encoder = new TextEncoder();

const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

function tarHeader(size, type) {
  const block = new Uint8Array(BLOCK);
  const put = (offset, text) => block.set(encoder.encode(text), offset);
  put(0, "file");
  put(100, "0000644");
  put(124, size.toString(8).padStart(12, "0"));
  put(148, `        ${type}`);
  put(257, "ustar\u000000");
  put(148, `${sum(block).toString(8).padStart(6, "0")}\0`);
  return block;
}

/** The blocks before a file's content. Its name is in a pax record, which holds any length and any letters. */
function tarPreamble(name, size) {
  const rest = encoder.encode(` path=${name}\n`).length;
  const record = encoder.encode(`${rest + String(rest + String(rest).length).length} path=${name}\n`);
  return [tarHeader(record.length, "x"), record, padding(record.length), tarHeader(size, "0")];
}

function tar(entries) {
  const parts = entries.flatMap(([name, file]) => [...tarPreamble(name, file.size), file, padding(file.size)]);
  return new Blob([...parts, new Uint8Array(2 * BLOCK)]);
}

async function walk(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed some entries at a time.
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    found.push(await Promise.all(some.map(walk)));
  }
  return found.flat(2);
}

/** Pairs of a path and a file. */
async function dropped(transfer) {
  const [entries, files] = [[...transfer.items].map((item) => item.webkitGetAsEntry()), [...transfer.files]];
  if (!entries.some((entry) => entry?.isDirectory)) return files.map((file) => [file.name, file]);
  return (await Promise.all(entries.filter(Boolean).map(walk))).flat();
}

/** `{file, name, about}`: what to send, a name to suggest for it, and words for what it is. */
function packed(entries, { single, bare }) {
  if (!entries.length) throw new Refusal("There are no files in that.");
  if (single && entries.length > 1) throw new Refusal("Choose one file.");
  const [[first, file]] = entries;
  if (single || (entries.length === 1 && (bare || ARCHIVE.test(first)))) {
    return { file, name: file.name.replace(/(\.tar)?\.\w+$/i, ""), about: `${file.name}, ${bytes(file.size)}` };
  }
  const top = first.split("/")[0];
  const name = entries.every(([each]) => each.startsWith(`${top}/`)) ? top : "";
  const archive = tar(entries.map(([each, content]) => [name ? each.slice(name.length + 1) : each, content]));
  const size = bytes(sum(entries.map(([, each]) => each.size)));
  return { file: archive, name, about: `${name && `${name}: `}${count(entries.length, "file")}, ${size}` };
}

/**
 * A place to drop on, with buttons for those who cannot drag. All but a lone archive is packed into one.
 * With `bare` any lone file goes as it is, and with `single` nothing else is taken.
 */
export function dropZone(title, hint, onchosen, { single, bare, accept } = {}) {
  const take = (entries) =>
    Promise.resolve(entries)
      .then((found) => onchosen(packed(found, { single, bare })))
      .catch(complain);
  function picker(label, attributes) {
    function onchange({ target }) {
      take([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
      target.value = "";
    }
    return h("label.button", label, h("input.unseen", { type: "file", onchange, ...attributes }));
  }
  const zone = h(
    "div.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        zone.classList.remove("over");
        take(dropped(event.dataTransfer));
      },
    },
    icon("upload"),
    h("div", h("strong", title), h("p.quiet", hint)),
    h(
      "div.row",
      !single && picker("Choose a folder", { webkitdirectory: true }),
      picker(single ? "Choose a file" : "Choose files", { multiple: !single, accept }),
    ),
  );
  return zone;
}

/** Send a form with a file, show how far it is in `status`, and ask before the tab is closed on it. */
export function upload(where, fields, { status, signal }) {
  const bar = progress();
  const warn = (event) => event.preventDefault();
  fill(status, bar);
  bar.show(0, "Uploading");
  addEventListener("beforeunload", warn);
  const onprogress = (share) => bar.show(share, "Uploading", percent(share, 0));
  return send(where, fields, { onprogress, signal }).finally(() => removeEventListener("beforeunload", warn));
}

// Without this, the browser leaves the console to show a file that was dropped.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
