import { path, post, remove } from "../api.js";
import { h } from "../dom.js";
import { capital } from "../format.js";
import { dialog, field, input, select } from "../forms.js";
import { badge, button, card, empty, heading, notice, paged, refresh, table, when } from "../ui.js";

const ROLES = [
  ["viewer", "Viewer: looks, and changes nothing"],
  ["engineer", "Engineer: uploads, labels, searches and approves"],
  ["admin", "Admin: also makes and revokes tokens"],
  ["robot", "Robot: pulls what is approved"],
];

function showSecret({ name, role, token }) {
  const address = `${location.origin}${location.pathname}`;
  const copyable = (value) => input("shown", { value, readonly: true, onfocus: ({ target }) => target.select() });
  dialog(`The token of ${name}`, [
    notice("warn", "Copy it now. It cannot be shown again."),
    field("Token", copyable(token)),
    role === "robot"
      ? field(
          "On the robot, with the token in CROPWARD_TOKEN",
          copyable(`cropward-robot pull ${address} MODEL --dir models --watch`),
        )
      : field("Or a link that signs in", copyable(`${address}#token=${encodeURIComponent(token)}`)),
  ]);
}

/** Without a `role`, the person chooses one. */
export function tokenDialog(role) {
  const fields = [field("Name", input("name", { required: true })), !role && field("Role", select("role", ROLES))];
  dialog(role ? `Add a ${role}` : "New token", fields, "Make the token", async (values) => {
    showSecret(await post("/tokens", { name: values.get("name"), role: role ?? values.get("role") }));
    refresh();
  });
}

function revokeDialog(token) {
  const words = h("p", "It stops working at once. A robot keeps the model that it has.");
  const revoke = () => remove(path`/tokens/${token.id}`).then(refresh);
  dialog(`Revoke the token of ${token.name}?`, words, "Revoke", revoke, { kind: "danger" });
}

const TOKENS = {
  Name: (token) => h("strong", token.name),
  Role: (token) => capital(token.role),
  Made: (token) => when(token.created_at),
  "": (token) => (token.revoked_at ? badge("Revoked") : button("Revoke", () => revokeDialog(token))),
};

const CHANGES = {
  What: (entry) => h("div.figure", capital(entry.action.replaceAll("_", " ")), h("small", entry.path)),
  By: (entry) => entry.by,
  When: (entry) => when(entry.created_at),
};

export async function accessPage() {
  const add = button("New token", () => tokenDialog(), { kind: "primary", symbol: "plus" });
  const none = empty("access", "No tokens yet", "Only the service's own admin token works so far.");
  return [
    heading("Access", { about: "Give each person and each robot a token of their own." }, add),
    await paged("/tokens", (tokens) => card(null, table(TOKENS, tokens)), none),
    await paged("/audit", (entries) => card("Who changed what", table(CHANGES, entries)), null, 10),
  ];
}
