// A grid of plants, with a cursor and a selection. It knows nothing of the API.

import { path } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { percent } from "../format.js";
import { button, picture } from "../ui.js";

function groupTitle(plant) {
  if (plant.state === "open") return plant.guess ? `Model's guess: ${plant.guess}` : "No guess";
  return plant.label ?? "Discarded";
}

function caption({ state, label, guess, confidence }) {
  if (state === "confirmed") return [h("span", label), h("small", icon("check"), "confirmed")];
  if (state === "discarded") return h("small", "Discarded");
  return guess ? [h("span", `${guess}?`), h("small", `model, ${percent(confidence, 0)} sure`)] : h("small", "No label");
}

export class Board {
  #tiles = new Map();
  #chosen = new Set();
  #cursor;
  #onchange;

  /** Without `onchange`, it is only for looking. */
  constructor(plants, onchange) {
    const groups = Map.groupBy(plants, groupTitle);
    this.plants = [...groups.values()].flat();
    this.#cursor = this.plants[0];
    this.#onchange = onchange;
    this.element = h(
      "div.stack",
      [...groups].map(([title, some]) => this.#group(title, some)),
    );
    this.paint();
  }

  /** What a decision is about: the selection, or else the plant at the cursor. */
  get targets() {
    return this.#chosen.size ? this.plants.filter((plant) => this.#chosen.has(plant)) : [this.#cursor];
  }

  get selecting() {
    return this.#chosen.size > 0;
  }

  get open() {
    return this.plants.filter((plant) => plant.state === "open");
  }

  #group(title, plants) {
    const all = button("Select all", () => this.selectAll(plants), {
      kind: "plain",
      "aria-label": `Select all: ${title}`,
    });
    const grid = { role: "listbox", "aria-label": title, "aria-multiselectable": "true" };
    return h(
      "section",
      h("div.row", h("h3", title), h("span.quiet", plants.length), Boolean(this.#onchange) && all),
      h(
        "div.plants",
        grid,
        plants.map((plant) => this.#tile(plant)),
      ),
    );
  }

  #tile(plant) {
    const onclick = ({ shiftKey }) => this.#onchange && (shiftKey ? this.#moveTo(plant, true) : this.toggle(plant));
    const guess = plant.guess && `. Guess of ${plant.guessed_by ?? "the robot's model"}: ${plant.guess}`;
    const tile = h(
      "div",
      { role: "option", title: `From ${plant.source}${guess ?? ""}`, "data-id": plant.id, onclick },
      picture(path`/plants/${plant.id}/image`),
      h("div.caption"),
    );
    this.#tiles.set(plant, tile);
    return tile;
  }

  paint() {
    for (const [plant, tile] of this.#tiles) {
      const atCursor = Boolean(this.#onchange) && plant === this.#cursor;
      tile.className = `plant ${plant.state}${atCursor ? " cursor" : ""}`;
      tile.tabIndex = atCursor ? 0 : -1;
      tile.setAttribute("aria-selected", this.#chosen.has(plant));
      fill(tile.lastChild, caption(plant));
    }
  }

  #changed() {
    this.paint();
    const tile = this.#tiles.get(this.#cursor);
    tile.focus({ preventScroll: true });
    tile.scrollIntoView({ block: "nearest" });
    this.#onchange();
  }

  #moveTo(plant, selecting) {
    const ends = [this.#cursor, plant].map((each) => this.plants.indexOf(each));
    const passed = selecting ? this.plants.slice(Math.min(...ends), Math.max(...ends) + 1) : [];
    for (const each of passed) this.#chosen.add(each);
    this.#cursor = plant;
    this.#changed();
  }

  toggle(plant = this.#cursor) {
    if (!this.#chosen.delete(plant)) this.#chosen.add(plant);
    this.#moveTo(plant);
  }

  /** Those with no decision yet, if there are any: one key should not undo work that is done. */
  selectAll(plants = this.plants) {
    const open = plants.filter((plant) => plant.state === "open");
    this.#chosen = new Set(open.length ? open : plants);
    this.#moveTo(open[0] ?? plants[0]);
  }

  selectGroup() {
    const grid = this.#tiles.get(this.#cursor).parentNode;
    this.selectAll(this.plants.filter((plant) => this.#tiles.get(plant).parentNode === grid));
  }

  deselect(cursor = this.#cursor) {
    this.#chosen.clear();
    this.#moveTo(cursor);
  }

  stepAcross(steps, selecting) {
    this.#moveTo(this.plants[this.plants.indexOf(this.#cursor) + steps] ?? this.#cursor, selecting);
  }

  stepDown(steps, selecting) {
    const place = (plant) => this.#tiles.get(plant).getBoundingClientRect();
    const here = place(this.#cursor);
    const distance = (plant) => 1000 * Math.abs(place(plant).top - here.top) + Math.abs(place(plant).left - here.left);
    const beyond = this.plants.filter((plant) => steps * (place(plant).top - here.top) > 1);
    this.#moveTo(beyond.sort((one, other) => distance(one) - distance(other))[0] ?? this.#cursor, selecting);
  }

  /** After a decision: on to the next plant that has none. */
  moveOn(decided) {
    const from = this.plants.indexOf(decided[0]);
    this.deselect(this.open.find((plant) => this.plants.indexOf(plant) > from) ?? this.open[0] ?? decided.at(-1));
  }
}
