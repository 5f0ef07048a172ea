// Gets the session cookie, from the provider or for a token. It stands in for any page, so a shared link still leads to its target.
import { send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate, reload } from "../lib/router.js";
import { caller } from "../lib/session.js";
import { withQuery } from "../lib/urls.js";
import { field } from "../parts/controls.js";
import { explain } from "../parts/states.js";

/** @param {string} url */
function signOnLink(url) {
  const next = location.pathname === "/ui/sign-in" ? "/ui/" : location.pathname + location.search;
  return h("a", { class: "button primary", href: withQuery(url, { next }), autofocus: true }, "Use single sign-on");
}

/** @returns {Promise<View>} */
export async function signInPage() {
  const signOn = caller.sign_on;
  const token = h("input", { type: "password", name: "token", required: true, autofocus: true, placeholder: "ckpt_…" });
  const problem = h("div");

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await send("POST", "/v1/session", { token: token.value.trim() });
      await (location.pathname === "/ui/sign-in" ? navigate("/ui/") : reload());
    } catch (error) {
      fill(problem, explain(error));
    }
  }

  const body = h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    signOn && signOnLink(signOn.url),
    field("Token", token),
    problem,
    h("button", { class: signOn ? "" : "primary" }, "Sign in"),
    !signOn &&
      h(
        "p",
        { class: "muted" },
        "Ask an admin for a token. The first one is in ",
        h("code", {}, "admin-token"),
        " in the server's data folder.",
      ),
  );
  return { title: "Sign in", body };
}
