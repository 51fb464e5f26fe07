// Numbers and times in plain words.

export const number = (value) => value.toLocaleString("en");
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const percent = (share, digits = 1) => (share == null ? "–" : `${(share * 100).toFixed(digits)}%`);

/** For a harm or its bound, which must never look smaller than it is. */
export const percentUp = (share) => (share == null ? "–" : percent(Math.ceil(share * 1e4 - 1e-9) / 1e4, 2));

/** A share as someone typed it: 1%, 1.5%. */
export const percentExact = (share) => `${+(share * 100).toPrecision(6)}%`;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${+(size / 1000 ** power).toPrecision(3)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export const secondsSince = (time) => (Date.now() - new Date(time)) / 1000;

export function ago(time) {
  const seconds = secondsSince(time);
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h ago`;
  return new Date(time).toLocaleDateString("en-GB", { dateStyle: "medium" });
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const area = (squareMetres) =>
  squareMetres < 5000
    ? `${number(+squareMetres.toPrecision(3))} m²`
    : `${number(+(squareMetres / 1e4).toPrecision(3))} ha`;
