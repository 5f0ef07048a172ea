// The bar at the top of every page.
import { send } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import { caller, can } from "../lib/session.js";
import { toggleTheme } from "../lib/theme.js";
import { button, iconButton } from "./controls.js";
import { badge } from "./layout.js";

async function signOut() {
  await send("DELETE", "/v1/session");
  await navigate("/ui/");
}

function account() {
  if (!caller.auth || !caller.role) return null;
  if (caller.anonymous) return h("a", { class: "button", href: "/ui/sign-in" }, "Sign in");
  return [h("span", { class: "who" }, caller.name, badge(caller.role)), button("Sign out", signOut, { tone: "quiet" })];
}

export function renderHeader() {
  const section = /^\/ui\/(compare|storage|mirror|tokens|webhooks|admin)/.exec(location.pathname)?.[1] ?? "";
  /** @param {string} label @param {string} path */
  const link = (label, path) => h("a", { href: `/ui/${path}`, "aria-current": path === section && "page" }, label);
  const links = [link("Runs", ""), link("Compare", "compare"), link("Storage", "storage"), link("Mirror", "mirror")];
  fill(
    byId("header"),
    h("a", { class: "brand", href: "/ui/" }, h("img", { src: "/ui/assets/logo.svg", alt: "" }), "ckptd"),
    h(
      "nav",
      { "aria-label": "Main" },
      can("read") && links,
      caller.person && link("Tokens", "tokens"),
      can("admin") && [link("Webhooks", "webhooks"), link("Admin", "admin")],
    ),
    h("div", { class: "row" }, account(), iconButton("theme", "Switch between light and dark", toggleTheme)),
  );
}
