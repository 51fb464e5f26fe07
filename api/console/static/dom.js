// Elements. A string child becomes a text node, so nobody's text is ever parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

function dress(element, classes, rest) {
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const each in value) element.style.setProperty(each, value[each]);
    else if (name === "class") element.classList.add(...(value || "").split(" ").filter(Boolean));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** `h("p.note", {title: "…"}, "text", child, [more])`. The attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElementNS(SVG, tag), classes, rest);
}

/** Replace the children. Those that are false, null or undefined are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

const ICONS = {
  home: "M4 11l8-7 8 7v9h-5v-6H9v6H4z",
  datasets: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 4M15.5 9h.01",
  label: "M4 4h8l8 8-8 8-8-8zM8.5 8.5h.01",
  searches: "M4 4v16h16M7 16c3 0 3-8 7-8h6",
  models: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  robots: "M5 9h14v10H5zM12 9V5M10 5h4M9.5 14h.01M14.5 14h.01M2 13v2M22 13v2",
  flights: "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14",
  access: "M10 14a4 4 0 1 0 1 1l9-9M17 9l2 2M10 14l8-8",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  download: "M12 4v12M7 11l5 5 5-5M4 16v4h16v-4",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  warning: "M12 4l9 16H3zM12 10v4M12 17h.01",
  info: "M12 3a9 9 0 1 0 .01 0M12 11v5M12 8h.01",
  outside: "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-4",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  camera: "M4 8h3l2-3h6l2 3h3v11H4zM12 10a3 3 0 1 0 .01 0",
  back: "M14 6l-6 6 6 6",
  next: "M10 6l6 6-6 6",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
