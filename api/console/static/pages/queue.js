// Labelling. Each decision goes to the service as it is made, so a closed tab loses nothing.

import { get, may, page, pageSignal, path, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, number } from "../format.js";
import { dialog, field, input } from "../forms.js";
import { watch } from "../jobs.js";
import { badge, button, card, complain, empty, facts, heading, link, notice, refresh, toast } from "../ui.js";
import { Board } from "./board.js";
import { arrange, guesserField } from "./queues.js";
import { same, saveDialog } from "./saving.js";

const PAGE = 120;
const CLASS_KEYS = "1234567890qwertyuiop";
const TABS = { open: "To do", confirmed: "Confirmed", discarded: "Discarded" };
const KEYS = {
  Arrows: "Move. With Shift, select on the way",
  Space: "Select the plant, or not",
  A: "Select all of this group",
  Esc: "Select none",
  Enter: "Confirm the model's guess",
  "1 to 0, Q to P": "Give that label",
  N: "Give a new label",
  X: "Discard: it is no plant",
  Backspace: "Take the decision back",
  Z: "Undo",
  "Page Down": "The next plants",
};

const decision = (label) => ({ state: label ? "confirmed" : "open", label });

class Labelling {
  state = "open";
  offset = 0;
  undoable = [];
  /** Decisions are sent one after the other, in the order in which they were made. */
  sending = Promise.resolve();
  unsent = 0;
  parts = { tabs: h("div.tabs"), board: h("div.board.stack"), palette: h("div.palette", { hidden: true }) };

  constructor(name, summary, dataset) {
    Object.assign(this, { name, summary, where: path`/queues/${name}`, crops: dataset?.crops ?? [] });
    const used = [...Object.keys(summary.guesses), ...Object.keys(summary.labels)].sort();
    this.classes = [...new Set([...(dataset?.classes ?? []), ...used])];
    this.save = button("Save", () => this.sending.then(() => saveDialog(name)), { kind: "primary" });
  }

  async show(state, offset) {
    await this.sending;
    const { items, more } = await page(`${this.where}?state=${state}`, offset, PAGE);
    if (!items.length && offset) return this.show(state, 0);
    Object.assign(this, { state, offset, more, undoable: [] });
    this.board = items.length ? new Board(items, may("engineer") && (() => this.showPalette())) : null;
    const pager = h(
      "nav.pager",
      button("Previous", () => this.show(state, Math.max(0, offset - PAGE)), { disabled: !offset }),
      button("Next plants", () => this.next(), { disabled: !more }),
    );
    const done = state === "open" ? ["All done", "Save to add the labels to a dataset."] : ["None yet", ""];
    fill(this.parts.board, this.board?.element ?? empty("check", ...done), (more || offset > 0) && pager);
    this.showCounts();
    this.showPalette();
    scrollTo(0, 0);
  }

  /** Plants that were decided have left this tab's list, so the next page begins that much earlier. */
  next() {
    const staying = this.board.plants.filter((plant) => plant.state === this.state);
    return this.show(this.state, this.offset + staying.length);
  }

  showCounts() {
    const tab = ([state, title]) =>
      button(`${title} · ${number(this.summary[state])}`, () => this.show(state, 0), {
        "aria-pressed": String(state === this.state),
      });
    const { confirmed, discarded } = this.summary;
    fill(this.parts.tabs, Object.entries(TABS).map(tab));
    fill(this.save, confirmed ? `Save ${count(confirmed, "label")}` : "Save").disabled = !(confirmed + discarded);
  }

  showPalette() {
    const { palette } = this.parts;
    palette.hidden = !this.board || !may("engineer");
    if (palette.hidden) return;
    const { targets, selecting, open } = this.board;
    const keyed = (key, text, action, { crop, ...options } = {}) =>
      button(
        [h("span", text), crop && badge("crop", "crop"), key && h("kbd", { "aria-hidden": "true" }, key)],
        action,
        options,
      );
    const classButton = (label, place) =>
      keyed(CLASS_KEYS[place]?.toUpperCase(), label, () => this.give(label), { crop: this.crops.includes(label) });
    const guessed = targets.filter((plant) => plant.state === "open" && plant.guess);
    const scrolled = palette.querySelector(".classes")?.scrollTop ?? 0;
    fill(
      palette,
      h(
        "div.row",
        h(
          "span.target",
          { role: "status" },
          selecting ? `${targets.length} selected` : "Tap plants to select them, or label the outlined one",
        ),
        selecting && keyed("Esc", "Select none", () => this.board.deselect(), { kind: "plain" }),
        keyed("Z", "Undo", () => this.undo(), { disabled: !this.undoable.length }),
        keyed("X", "Discard", () => this.discard()),
        this.state === "open" && !open.length
          ? keyed("", "Next plants", () => this.next(), { kind: "primary" })
          : keyed(
              "Enter",
              guessed.length > 1 ? `Confirm ${guessed.length} guesses` : "Confirm guess",
              () => this.confirm(),
              { kind: "primary", disabled: !guessed.length },
            ),
      ),
      h(
        "div.row.classes",
        this.classes.map(classButton),
        keyed("N", "New label", () => this.askLabel(), { symbol: "plus" }),
      ),
    );
    palette.lastChild.scrollTop = scrolled;
  }

  /** `changes` are pairs of a plant and its new state and label. They show at once, and go if the service refuses. */
  apply(changes) {
    const labels = changes.filter(([, { state }]) => state !== "discarded").map(([{ id }, { label }]) => [id, label]);
    const discard = changes.filter(([, { state }]) => state === "discarded").map(([{ id }]) => id);
    for (const [plant, change] of changes) {
      plant.stored ??= { state: plant.state, label: plant.label };
      Object.assign(plant, change, { latest: change });
    }
    this.unsent++;
    this.sending = this.sending.then(async () => {
      try {
        this.summary = await post(`${this.where}/labels`, { labels: Object.fromEntries(labels), discard });
        for (const [plant, change] of changes) plant.stored = change;
        this.showCounts();
      } catch (error) {
        for (const [plant, change] of changes) if (plant.latest === change) Object.assign(plant, plant.stored);
        toast(`That decision was not kept. ${error.message}`, "bad");
        this.board?.paint();
        this.showPalette();
      }
      this.unsent--;
    });
  }

  decide(plants, change) {
    if (!plants.length) return;
    this.undoable.push(plants.map((plant) => [plant, { state: plant.state, label: plant.label }]));
    this.apply(plants.map((plant) => [plant, change(plant)]));
    this.board.moveOn(plants);
  }

  give(label) {
    this.decide(this.board.targets, () => decision(label));
  }

  confirm() {
    const guessed = this.board.targets.filter((plant) => plant.state === "open" && plant.guess);
    this.decide(guessed, (plant) => decision(plant.guess));
  }

  discard() {
    this.decide(this.board.targets, () => ({ state: "discarded", label: null }));
  }

  undo() {
    const before = this.undoable.pop();
    if (!before) return;
    this.apply(before);
    this.board.deselect(before[0][0]);
  }

  askLabel() {
    dialog(
      "A new label",
      field("Name of the plant", input("label", { required: true, maxlength: 255 })),
      "Give it",
      (values) => {
        const typed = values.get("label").trim().normalize();
        if (!typed) throw new Error("Type a name.");
        if (!this.classes.some((each) => same(each, typed))) this.classes.push(typed);
        this.give(this.classes.find((each) => same(each, typed)));
      },
    ).addEventListener("close", () => this.board.stepAcross(0));
  }

  onkey(event) {
    const { board } = this;
    const { key, shiftKey } = event;
    const onControl = event.target.closest("button, a") && (key === "Enter" || key === " ");
    const elsewhere = document.querySelector("dialog") || event.ctrlKey || event.metaKey || event.altKey;
    if (!board || onControl || elsewhere) return;
    const moves = {
      ArrowLeft: () => board.stepAcross(-1, shiftKey),
      ArrowRight: () => board.stepAcross(1, shiftKey),
      ArrowUp: () => board.stepDown(-1, shiftKey),
      ArrowDown: () => board.stepDown(1, shiftKey),
    };
    const actions = {
      ...Object.fromEntries(
        this.classes.slice(0, CLASS_KEYS.length).map((each, at) => [CLASS_KEYS[at], () => this.give(each)]),
      ),
      " ": () => board.toggle(),
      a: () => board.selectGroup(),
      escape: () => board.deselect(),
      enter: () => this.confirm(),
      n: () => this.askLabel(),
      x: () => this.discard(),
      backspace: () => this.give(null),
      z: () => this.undo(),
      pagedown: () => this.next().catch(complain),
    };
    const action = moves[key] ?? actions[key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    // A key that is held down would confirm plants that nobody has looked at.
    if (moves[key] || !event.repeat) action();
  }
}

async function arrangeDialog(queue) {
  const fields = [
    h("p", "Similar plants are put side by side, so that you can label them in runs. Your labels stay as they are."),
    await guesserField(queue, "None: keep the guesses"),
  ];
  dialog("Sort and guess", fields, "Sort", (values, control) => arrange(queue, values, control).then(refresh));
}

/** The dataset whose classes are offered: the one with the queue's name, or that the guessing model learnt from. */
async function datasetFor(name) {
  const [first] = await get(path`/queues/${name}?limit=1`);
  for (const each of new Set([name, first?.guessed_by?.replace(/ version \d+$/, "") ?? name])) {
    const found = (await get(path`/datasets?name=${each}`)).find((dataset) => dataset.name === each && dataset.version);
    if (found) return found;
  }
}

export async function queuePage(name) {
  const [summary, dataset] = await Promise.all([get(path`/queues/${name}/summary`), datasetFor(name)]);
  const top = (...actions) => heading(name, { back: ["/label", "Label"] }, ...actions);
  if (!(summary.open + summary.confirmed + summary.discarded)) {
    return [top(), empty("check", "No plants wait here", "They are all saved.", link("/label", "To the other queues"))];
  }
  if (summary.job) {
    const running = card(null);
    watch(summary.job, running).then(refresh);
    return [top(), running];
  }
  const work = new Labelling(name, summary, dataset);
  await work.show(summary.open ? "open" : summary.confirmed ? "confirmed" : "discarded", 0);
  const { tabs, board, palette } = work.parts;
  if (!may("engineer")) return [top(), h("div.row", tabs), board];
  const signal = pageSignal();
  addEventListener("keydown", (event) => work.onkey(event), { signal });
  addEventListener("beforeunload", (event) => work.unsent && event.preventDefault(), { signal });
  const unsorted = `${count(summary.unarranged, "plant is", "plants are")} not sorted yet.`;
  return [
    top(
      button("Sort and guess", () => work.sending.then(() => arrangeDialog(name))),
      work.save,
    ),
    summary.unarranged > 0 && notice("info", `${unsorted} “Sort and guess” puts similar ones together.`),
    h(
      "div.row.apart",
      tabs,
      button("Keys", () => dialog("Keys", facts(KEYS)), { kind: "plain keys" }),
    ),
    board,
    palette,
  ];
}
