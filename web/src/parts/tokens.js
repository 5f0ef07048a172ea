// Listing, making and revoking tokens.
import { getAll, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { splitList } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { reload } from "../lib/router.js";
import { caller, can, projectsFor, ROLES } from "../lib/session.js";
import { button, checkbox, field, select, snippet } from "./controls.js";
import { openDialog, openPreview } from "./dialog.js";
import { age, badge, card, muted, padded } from "./layout.js";
import { remark } from "./states.js";
import { paged, table } from "./table.js";

const DAY_S = 86400;

/** @param {Token & {token: string, hub_token: string}} issued */
function showSecret(issued) {
  const advice = h("p", {}, "Copy it now. Only its digest is kept, so it cannot be shown again.");
  const spelling = [
    h("p", {}, "The same token, for tools that insist on the Hub's form:"),
    snippet("the Hub's form", issued.hub_token),
  ];
  openDialog({ title: `The token ${issued.name}`, body: [advice, snippet("the token", issued.token), spelling] });
}

/** @param {boolean} personal Whether it is the person's own, or belongs to nobody. */
function create(personal) {
  const roles = ROLES.filter((role) => can(role)).map((role) => /** @type {const} */ ([role, role]));
  const first = can("write") ? "write" : (caller.role ?? "read");
  /** @param {Role} role */
  const allowed = (role) => (personal ? projectsFor(role) : caller.projects).join(", ");
  const projects = h("input", { name: "projects", required: true, value: allowed(first) });
  const role = select({ name: "role" }, roles, first);
  let offered = projects.value;
  role.addEventListener("change", () => {
    if (projects.value === offered) projects.value = offered = allowed(/** @type {Role} */ (role.value));
  });
  const mostDays = personal ? Math.floor((caller.sign_on?.token_ttl_s ?? 0) / DAY_S) : 0;
  const placeholder = personal ? String(mostDays || "less than 1") : "never";
  openDialog({
    title: "New token",
    body: [
      field("Name", h("input", { name: "name", required: true, placeholder: "trainer" })),
      field("Role", role),
      field("Projects", projects, "Globs, with commas between them."),
      field(
        "Also reads",
        h("input", { name: "reads" }),
        "Further projects, such as the one that a fine-tune starts from.",
      ),
      field("Expires in days", h("input", { name: "days", type: "number", min: 1, placeholder })),
      (!personal || caller.gated) && checkbox("May read gated repos of the mirror", { name: "gated" }),
      caller.person && !personal && muted("It belongs to no person, and so goes on working when you leave."),
    ],
    confirm: "Create token",
    submit: async (value) => {
      const issued = await send("POST", "/v1/tokens", {
        name: value("name").trim(),
        role: value("role"),
        projects: splitList(value("projects")),
        also_reads: splitList(value("reads")),
        gated: Boolean(value("gated")),
        personal,
        expires_in_s: Number(value("days")) * DAY_S || undefined,
      });
      await reload();
      showSecret(issued);
    },
  });
}

/** @param {AbortSignal} [signal] @returns {Promise<Token[]>} */
const allTokens = async (signal) => (await getAll("/v1/tokens", {}, signal)).items;

/** @param {Token} token */
const ownsAll = ({ role, projects, expired }) => role === "admin" && projects.includes("*") && !expired;

/** @param {Token} token */
function revoke(token) {
  const isOwn = token.id === caller.token_id;
  const rescue = [
    "Only ",
    h("code", {}, "ckptd token create"),
    " on the server",
    caller.sign_on && ", or an admin who uses single sign-on,",
    " could make another.",
  ];
  return openPreview({
    title: `Revoke ${token.name}?`,
    body: [
      h("p", {}, "Every job and browser that uses it is refused at once. This cannot be undone."),
      isOwn && remark("bad", "You are signed in with this token, and will be signed out."),
    ],
    confirm: "Revoke",
    danger: true,
    look: async () => ownsAll(token) && (await allTokens()).every((other) => other.id === token.id || !ownsAll(other)),
    show: (isLast) => isLast && remark("bad", "This is the last admin token for all projects. ", rescue),
    submit: () => send("DELETE", `/v1/tokens/${token.id}`).then(reload),
  });
}

/** @param {Token} token */
const expiry = (token) =>
  token.expired ? badge("expired", "bad") : muted(token.expires_at ? age(token.expires_at) : "never");

/** @param {Token} token */
const projectsCell = ({ projects, also_reads }) => [
  h("code", {}, projects.join(", ")),
  also_reads.length > 0 && [muted(" and reads "), h("code", {}, also_reads.join(", "))],
];

/** @param {Token[]} tokens */
const tokenTable = (tokens) =>
  table(
    [
      {
        title: "Name",
        class: "wrap",
        cell: (token) => [h("b", {}, token.name), token.id === caller.token_id && [" ", badge("yours", "info")]],
      },
      { title: "Role", cell: (token) => [badge(token.role), " ", token.gated && badge("gated")] },
      { title: "Projects", class: "wrap", cell: projectsCell },
      tokens.some(({ person }) => person) && {
        title: "Belongs to",
        class: "wrap",
        cell: (token) => token.person?.name ?? muted("nobody"),
      },
      { title: "Made by", cell: (token) => muted(token.created_by) },
      { title: "Last used", cell: (token) => muted(age(token.last_used_at)) },
      { title: "Expires", cell: expiry },
      { title: "", class: "actions", cell: (token) => button("Revoke", () => revoke(token), { tone: "danger" }) },
    ],
    tokens,
  );

/** @param {Token[]} tokens */
const idsOf = (tokens) => tokens.map(({ id }) => id);

/** @param {AbortSignal} signal */
export function tokensCard(signal) {
  const pages = paged(50);
  /** @param {Token[]} tokens */
  const render = (tokens) =>
    card(
      "Tokens",
      button("New token", () => create(false), { icon: "plus" }),
      !caller.auth && padded(muted("This server asks for no tokens. Those made here apply once it does.")),
      tokens.length > 0 && pages.show(tokens, tokenTable),
    );
  return livePart(signal, () => allTokens(signal), render, idsOf);
}

/** @param {AbortSignal} signal */
export function ownTokensCard(signal) {
  const pages = paged(50);
  const load = async () =>
    (await allTokens(signal)).filter((token) => token.person && token.person.id === caller.person?.id);
  const use = [
    "A job takes one as ",
    h("code", {}, "CKPT_TOKEN"),
    ", and ",
    h("code", {}, "ckpt login"),
    " asks for one.",
  ];
  /** @param {Token[]} own */
  const render = (own) =>
    card(
      "Your tokens",
      button("New token", () => create(true), { icon: "plus" }),
      own.length ? pages.show(own, tokenTable) : padded(muted("You have none. ", use)),
    );
  return livePart(signal, load, render, idsOf);
}
