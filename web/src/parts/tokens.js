// Listing, making and revoking tokens.
import { getAll, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { splitList } from "../lib/format.js";
import { reload } from "../lib/router.js";
import { caller, can, projectsFor, ROLES } from "../lib/session.js";
import { button, checkbox, field, select, snippet } from "./controls.js";
import { openDialog } from "./dialog.js";
import { age, badge, card, muted, padded } from "./layout.js";
import { paged, table } from "./table.js";

const DAY_S = 86400;

/** @param {Token & {token: string}} issued */
function showSecret(issued) {
  const advice = h("p", {}, "Copy it now. Only its digest is kept, so it cannot be shown again.");
  openDialog({ title: `The token ${issued.name}`, body: [advice, snippet("the token", issued.token)] });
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

/** @param {Token} token */
function revoke(token) {
  openDialog({
    title: `Revoke ${token.name}?`,
    body: h("p", {}, "Every job and browser that uses it is refused at once. This cannot be undone."),
    confirm: "Revoke",
    danger: true,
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
      { title: "Name", class: "wrap", cell: (token) => h("b", {}, token.name) },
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

/** @param {AbortSignal} signal */
export async function tokensCard(signal) {
  /** @type {Page<Token>} */
  const { items } = await getAll("/v1/tokens", {}, signal);
  return card(
    "Tokens",
    button("New token", () => create(false), { icon: "plus" }),
    !caller.auth && padded(muted("This server asks for no tokens. Those made here apply once it does.")),
    items.length > 0 && paged(50).show(items, tokenTable),
  );
}

/** @param {AbortSignal} signal */
export async function ownTokensCard(signal) {
  /** @type {Page<Token>} */
  const { items } = await getAll("/v1/tokens", {}, signal);
  const own = items.filter((token) => token.person && token.person.id === caller.person?.id);
  const use = [
    "A job takes one as ",
    h("code", {}, "CKPT_TOKEN"),
    ", and ",
    h("code", {}, "ckpt login"),
    " asks for one.",
  ];
  return card(
    "Your tokens",
    button("New token", () => create(true), { icon: "plus" }),
    own.length ? paged(50).show(own, tokenTable) : padded(h("span", { class: "muted" }, "You have none. ", use)),
  );
}
