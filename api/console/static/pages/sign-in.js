import { Refusal, session } from "../api.js";
import { h } from "../dom.js";
import { field, form, input, submitButton } from "../forms.js";
import { notice } from "../ui.js";

const REFUSALS = {
  401: "The service does not know that token. Copy it again, whole.",
  403: "That is a robot's token. The console needs a viewer's, an engineer's or an admin's.",
};

export const brand = () => h("span.brand", h("img", { src: "console/icon.svg", alt: "" }), "Cropward");

export function signInPage(onward, reason) {
  document.title = "Sign in · Cropward";
  async function submit(values) {
    await session.open(values.get("token").trim()).catch((error) => {
      throw new Refusal(REFUSALS[error.status] ?? error.message);
    });
    onward();
  }
  const token = input("token", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const hint = ["Your admin makes one under Access. The admin's own is shown by ", h("code", "cropward serve"), "."];
  return h(
    "main.sign-in",
    h(
      "div.card",
      brand(),
      h("h1", "Sign in"),
      reason && notice("warn", reason),
      form(field("Token", token, hint), submitButton("Sign in"), submit),
    ),
  );
}
