// A large image in tiles, with layers over it. Drag, pinch, the wheel or the keys move it.

import { blob, pageSignal } from "./api.js";
import { h } from "./dom.js";
import { button } from "./ui.js";

const MOST_ZOOM = 8;
const TILES_KEPT = 600;

/**
 * A layer is `{tile(level, column, row), opacity, smooth}`, where `tile` gives a path of the API.
 * Level 0 has the full resolution, and each next one half of it, up to one that is a single tile.
 */
export class Viewer {
  #tiles = new Map();
  #pointers = new Map();
  #signal = pageSignal();
  #view;
  #frame;

  constructor({ width, height, tileSide }, layers) {
    Object.assign(this, { width, height, tileSide, layers });
    this.top = Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / tileSide)));
    this.canvas = h("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": "The map. Arrows move it, and plus and minus zoom.",
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#drag(event),
      onlostpointercapture: (event) => this.#pointers.delete(event.pointerId),
      onwheel: (event) => this.#wheel(event),
      ondblclick: (event) => this.zoom(2, event.offsetX, event.offsetY),
      onkeydown: (event) => this.#key(event),
    });
    const tool = (symbol, label, action) => button(null, action, { symbol, kind: "square", "aria-label": label });
    const tools = [
      tool("plus", "Zoom in", () => this.zoom(2)),
      tool("minus", "Zoom out", () => this.zoom(0.5)),
      tool("fit", "Show all", () => this.fit()),
    ];
    this.element = h("div.viewer", this.canvas, h("div.tools", tools));
    const sizes = new ResizeObserver(() => this.canvas.clientWidth && (this.#view ? this.#move(0, 0) : this.fit()));
    sizes.observe(this.canvas);
    this.#signal.addEventListener("abort", () => sizes.disconnect());
  }

  get #leastScale() {
    return Math.min(this.canvas.clientWidth / this.width, this.canvas.clientHeight / this.height, MOST_ZOOM);
  }

  fit() {
    this.#view = { scale: this.#leastScale, x: 0, y: 0 };
    this.#move(0, 0);
  }

  /** The point at `x` and `y` of the canvas stays where it is. */
  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const view = this.#view;
    const scale = Math.min(Math.max(view.scale * factor, this.#leastScale), MOST_ZOOM);
    const change = scale / view.scale - 1;
    view.scale = scale;
    this.#move((view.x - x) * change, (view.y - y) * change);
  }

  /** The image never leaves the canvas, and is centred along a side on which it is the smaller. */
  #move(across, down) {
    const view = this.#view;
    const within = (start, spare) => (spare > 0 ? spare / 2 : Math.min(0, Math.max(spare, start)));
    view.x = within(view.x + across, this.canvas.clientWidth - this.width * view.scale);
    view.y = within(view.y + down, this.canvas.clientHeight - this.height * view.scale);
    this.redraw();
  }

  #press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  }

  #drag({ pointerId, offsetX, offsetY }) {
    if (!this.#pointers.has(pointerId)) return;
    const grip = () => {
      const [[x, y], [u, v] = [x, y]] = this.#pointers.values();
      return { x: (x + u) / 2, y: (y + v) / 2, span: Math.hypot(x - u, y - v) || 1 };
    };
    const before = grip();
    this.#pointers.set(pointerId, [offsetX, offsetY]);
    const now = grip();
    this.#move(now.x - before.x, now.y - before.y);
    this.zoom(now.span / before.span, now.x, now.y);
  }

  #wheel(event) {
    event.preventDefault();
    this.zoom(2 ** (-event.deltaY / (event.ctrlKey ? 100 : 300)), event.offsetX, event.offsetY);
  }

  #key(event) {
    const step = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (event.ctrlKey || event.metaKey || !(step || factor)) return;
    event.preventDefault();
    if (step) this.#move(...step);
    else this.zoom(factor);
  }

  redraw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      if (this.#view && !this.#signal.aborted) this.#draw();
    });
  }

  #draw() {
    const { canvas } = this;
    const [scale, x, y] = [this.#view.scale, this.#view.x, this.#view.y].map((each) => each * devicePixelRatio);
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    const level = Math.min(this.top, Math.max(0, Math.round(-Math.log2(scale))));
    const side = this.tileSide * 2 ** level * scale;
    const seen = (start, room, size) => {
      const [first, end] = [Math.max(0, Math.floor(-start / side)), Math.min(room - start, size * scale - 1e-6) / side];
      return Array.from({ length: Math.ceil(end) - first }, (_, place) => first + place);
    };
    const wanted = new Set();
    for (const layer of this.layers.filter((each) => each.opacity > 0)) {
      context.globalAlpha = layer.opacity;
      context.imageSmoothingEnabled = Boolean(layer.smooth);
      for (const row of seen(y, canvas.height, this.height)) {
        for (const column of seen(x, canvas.width, this.width)) {
          wanted.add(layer.tile(level, column, row));
          // Whole pixels, or hairlines would show between the tiles.
          const [left, top] = [x + column * side, y + row * side].map(Math.round);
          const [right, bottom] = [x + (column + 1) * side, y + (row + 1) * side].map(Math.round);
          const part = this.#best(layer, level, column, row);
          if (part) context.drawImage(...part, left, top, right - left, bottom - top);
        }
      }
    }
    this.#fetch(wanted);
  }

  /** The tile or, while that loads, its part of a coarser one: the first arguments of `drawImage`. */
  #best(layer, level, column, row) {
    for (let up = 0; level + up <= this.top; up++) {
      const image = this.#tiles.get(layer.tile(level + up, column >> up, row >> up))?.image;
      const side = this.tileSide / 2 ** up;
      if (image) return [image, (column % 2 ** up) * side, (row % 2 ** up) * side, side, side];
    }
  }

  #fetch(wanted) {
    for (const [where, tile] of this.#tiles) {
      if (wanted.has(where) || (tile.image && this.#tiles.size <= TILES_KEPT)) continue;
      tile.loading.abort();
      tile.image?.close();
      this.#tiles.delete(where);
    }
    for (const where of [...wanted].filter((each) => !this.#tiles.has(each))) this.#load(where);
    this.element.setAttribute(
      "aria-busy",
      [...wanted].some((where) => !this.#tiles.get(where).image),
    );
  }

  async #load(where) {
    const tile = { loading: new AbortController() };
    const signal = AbortSignal.any([tile.loading.signal, this.#signal]);
    this.#tiles.set(where, tile);
    try {
      tile.image = await createImageBitmap(await blob(where, signal));
    } catch {
      // A missing tile would read as clean ground, so the map says that it is busy, and asks again.
      await new Promise((resolve) => setTimeout(resolve, 3000));
      if (!signal.aborted) this.#tiles.delete(where);
    }
    this.redraw();
  }
}
