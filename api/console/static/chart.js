// Line charts.

import { h, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [440, 240];
const [LEFT, RIGHT, TOP, BOTTOM] = [46, WIDTH - 14, 10, HEIGHT - 38];
const COLOURS = 7;

/** Round numbers that span the values. */
function ticks(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = (high - low || Math.abs(high) / 10 || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((each) => each * unit >= rough);
  const last = Math.ceil(high / step - 1e-9);
  const first = Math.min(Math.floor(low / step + 1e-9), last - 1);
  return Array.from({ length: last - first + 1 }, (_, place) => +((first + place) * step).toPrecision(6));
}

const scale = (marks, from, to) => (value) => from + ((value - marks[0]) / (marks.at(-1) - marks[0])) * (to - from);
const colour = (place) => `series-${place % COLOURS}`;

/** `lines` are lists of `[x, y]`. */
export function lineChart(title, lines, { xTitle, format = String }) {
  const points = lines.flat();
  const [xs, ys] = [ticks([0, ...points.map(([x]) => x)]), ticks(points.map(([, y]) => y))];
  const [across, up] = [scale(xs, LEFT, RIGHT), scale(ys, BOTTOM, TOP)];
  const drawn = (line, place) =>
    svg(
      "g",
      { class: colour(place) },
      svg("polyline", { points: line.map(([x, y]) => `${across(x)},${up(y)}`).join(" ") }),
      line.map(([x, y]) => svg("circle", { cx: across(x), cy: up(y), r: 2.5 }, svg("title", format(y)))),
    );
  return h(
    "figure.chart",
    h("figcaption", title),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
      ys.map((y) => [
        svg("line", { x1: LEFT, x2: RIGHT, y1: up(y), y2: up(y) }),
        svg("text", { x: LEFT - 8, y: up(y) + 4, "text-anchor": "end" }, format(y)),
      ]),
      xs.map((x) => svg("text", { x: across(x), y: BOTTOM + 17, "text-anchor": "middle" }, x)),
      svg("text", { x: (LEFT + RIGHT) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, xTitle),
      lines.map(drawn),
    ),
  );
}

export const legend = (names) =>
  h(
    "ul.legend",
    names.map((name, place) => h("li", h("i", { class: colour(place) }), name)),
  );
