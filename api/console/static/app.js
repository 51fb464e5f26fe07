// The frame around the pages, and the way from an address to a page.

import { isAbort, leavePage, may, remove, session } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { accessPage } from "./pages/access.js";
import { datasetPage } from "./pages/dataset.js";
import { datasetsPage } from "./pages/datasets.js";
import { flightPage } from "./pages/flight.js";
import { flightsPage } from "./pages/flights.js";
import { homePage } from "./pages/home.js";
import { modelPage, modelsPage } from "./pages/models.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { robotsPage } from "./pages/robots.js";
import { searchPage } from "./pages/search.js";
import { searchesPage } from "./pages/searches.js";
import { brand, signInPage } from "./pages/sign-in.js";
import { versionPage } from "./pages/version.js";
import { button, complain, empty, link, loading, refresh } from "./ui.js";

/** A section's pages are by how many parts of the address follow its name. */
const SECTIONS = {
  home: { title: "Overview", pages: [homePage] },
  datasets: { title: "Datasets", pages: [datasetsPage, datasetPage] },
  label: { title: "Label", pages: [queuesPage, queuePage] },
  searches: { title: "Searches", pages: [searchesPage, searchPage] },
  models: { title: "Models", pages: [modelsPage, modelPage, versionPage] },
  robots: { title: "Robots", pages: [robotsPage] },
  flights: { title: "Flights", pages: [flightsPage, flightPage] },
  access: { title: "Access", pages: [accessPage], role: "admin" },
};

const main = h("main", { tabindex: -1 });
let shown = 0;

function frame(current) {
  const links = Object.entries(SECTIONS)
    .filter(([, { role = "viewer" }]) => may(role))
    .map(([name, { title }]) =>
      h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, icon(name), h("span", title)),
    );
  const { name, role } = session.info;
  const who = h("div.who", h("div", h("strong", name), name !== role && h("small", role)), button("Sign out", leave));
  return [
    h("aside", link("/home", brand()), h("nav", { "aria-label": "Sections" }, links), who),
    h("div.outage", { role: "status" }, "The service does not answer. Trying again…"),
    main,
  ];
}

async function content(section, parts) {
  const page = Object.hasOwn(SECTIONS, section) && SECTIONS[section].pages[parts.length];
  if (!page) return empty("info", "There is no such page", "The link may be old.", link("/home", "To the overview"));
  try {
    return await page(...parts.map(decodeURIComponent));
  } catch (error) {
    const title = error.status === 404 ? "That is not here" : "This page did not load";
    const words = empty("warning", title, error.message, button("Try again", refresh));
    return !isAbort(error) && h("div", { role: "alert" }, words);
  }
}

/** With `inPlace`, what is shown stays until the fresh page is ready, and so does the scroll position. */
async function show(inPlace) {
  const turn = ++shown;
  const [section = "home", ...parts] = location.hash.split("/").slice(1).filter(Boolean);
  leavePage();
  document.body.classList.remove("offline");
  if (!inPlace) {
    for (const open of document.querySelectorAll("dialog")) open.close();
    fill(document.body, frame(section), document.querySelector(".toast"));
    fill(main, loading());
    scrollTo(0, 0);
  }
  const page = await content(section, parts);
  if (turn !== shown) return;
  fill(main, page);
  if (!inPlace) (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function signOut(reason) {
  shown++;
  leavePage();
  session.close();
  fill(
    document.body,
    signInPage(() => show(), reason),
  );
}

async function leave() {
  await remove("/mlflow/session").catch(() => {});
  signOut();
}

async function enter() {
  // A link's token is in the fragment, which no request carries. It is taken out of the address at once.
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token")) history.replaceState(null, "", `#${given.get("to") ?? "/home"}`);
  else if (session.info) return show();
  const token = given.get("token") ?? session.token;
  if (!token) return signOut();
  try {
    await session.open(token);
  } catch (error) {
    if (error.status === 401 || error.status === 403) return signOut("That token no longer works here.");
    return fill(document.body, empty("warning", "The console did not load", error.message, button("Try again", enter)));
  }
  return show();
}

addEventListener("hashchange", enter);
addEventListener("refresh", () => session.info && show(true));
addEventListener("signed-out", () => signOut("Your token was revoked or has expired. Sign in with another."));
addEventListener("unhandledrejection", (event) => {
  if (isAbort(event.reason)) event.preventDefault();
  complain(event.reason);
});
enter();
