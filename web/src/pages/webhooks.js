// The webhooks, and the deliveries of one.
import { get, getAll, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { integer, NONE, splitList } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { navigate } from "../lib/router.js";
import { caller, can } from "../lib/session.js";
import { button, field, select, snippet } from "../parts/controls.js";
import { openDialog } from "../parts/dialog.js";
import { age, badge, card, muted, pageHead } from "../parts/layout.js";
import { empty, remark, toast } from "../parts/states.js";
import { cursorPager, getPage, paged, table } from "../parts/table.js";

const DISABLED = new Map([
  ["gone", "its receiver answered that it is gone"],
  ["token_revoked", "the token that made it was revoked"],
  ["token_expired", "the token that made it has expired"],
  ["person_ended", "an admin ended the tokens of the person who made it"],
  ["rights_lost", "the person who made it has lost their rights"],
]);
const DELIVERY_TONES = { pending: "warn", delivered: "good", failed: "bad" };
/** @type {[string, string][]} */
const FORMATS = [
  ["slack", "A Slack message"],
  ["json", "The event as JSON"],
];

const apiOf = (/** @type {string} */ id) => `/v1/webhooks/${encodeURIComponent(id)}`;
const whyDisabled = (/** @type {Webhook} */ { disabled }) => disabled && (DISABLED.get(disabled) ?? disabled);

/** @param {Refresh} done */
function create(done) {
  openDialog({
    title: "New webhook",
    body: [
      field("URL", h("input", { name: "url", type: "url", required: true }), "Afterwards only its host is shown."),
      field("Sends", select({ name: "format" }, FORMATS, "slack")),
      field(
        "Projects",
        h("input", { name: "projects", required: true, value: caller.projects.join(", ") }),
        "Globs, with commas between them.",
      ),
      field(
        "Events",
        h("input", { name: "actions", required: true, value: "alerts" }),
        "alerts, * for all, or actions such as saved, tagged.",
      ),
    ],
    confirm: "Create webhook",
    submit: async (value) => {
      const [projects, actions] = ["projects", "actions"].map((name) => splitList(value(name)));
      const made = await send("POST", "/v1/webhooks", {
        url: value("url"),
        format: value("format"),
        projects,
        actions,
      });
      const advice = h(
        "p",
        {},
        "Its deliveries are signed with this secret. Copy it now, since it is not shown again.",
      );
      openDialog({ title: `The webhook to ${made.host}`, body: [advice, snippet("the secret", made.secret)] });
      await done();
    },
  });
}

/** @param {Webhook} webhook @param {Refresh} done */
async function test(webhook, done) {
  /** @type {Delivery} */
  const { state, error } = await send("POST", `${apiOf(webhook.id)}/test`, undefined, { slow: true });
  toast(state === "delivered" ? `${webhook.host} got the test message` : `The test failed: ${error}`);
  await done();
}

/** @param {Webhook} webhook */
function remove(webhook) {
  openDialog({
    title: `Delete the webhook to ${webhook.host}?`,
    body: h("p", {}, "Deliveries that still wait are dropped. This cannot be undone."),
    confirm: "Delete",
    danger: true,
    submit: () => send("DELETE", apiOf(webhook.id)).then(() => navigate("/ui/webhooks")),
  });
}

/** @param {Webhook[]} webhooks */
const webhookTable = (webhooks) =>
  table(
    [
      {
        title: "To",
        class: "wrap",
        cell: ({ id, host }) => h("a", { class: "name", href: `/ui/webhooks/${id}` }, host),
      },
      {
        title: "State",
        class: "wrap",
        cell: (row) => (row.disabled ? [badge("off", "bad"), " ", muted(whyDisabled(row))] : badge("on", "good")),
      },
      { title: "Format", cell: (row) => row.format },
      { title: "Projects", class: "wrap", cell: (row) => h("code", {}, row.projects.join(", ")) },
      { title: "Events", class: "wrap", cell: (row) => h("code", {}, row.actions.join(", ")) },
      { title: "Made by", cell: (row) => muted(row.created_by) },
    ],
    webhooks,
  );

/** @param {Delivery[]} deliveries */
const deliveryTable = (deliveries) =>
  table(
    [
      { title: "When", cell: (row) => age(row.created_at) },
      { title: "Event", cell: (row) => row.action.replaceAll("_", " ") },
      { title: "State", cell: (row) => badge(row.state, DELIVERY_TONES[row.state]) },
      { title: "Tries", class: "number", cell: (row) => integer(row.tries) },
      { title: "Last answer", class: "wrap", cell: (row) => row.error ?? row.status ?? NONE },
      { title: "Next try", cell: ({ state, next_try_at }) => (state === "pending" ? age(next_try_at) : NONE) },
    ],
    deliveries,
  );

/** @param {string} id @param {AbortSignal} signal */
function oneWebhook(id, signal) {
  /** @returns {Promise<[Webhook, Page<Delivery>]>} */
  const load = () =>
    Promise.all([get(apiOf(id), {}, signal), getPage(`${apiOf(id)}/deliveries`, { limit: 50 }, signal)]);
  /** @param {[Webhook, Page<Delivery>]} data @param {Refresh} refresh */
  function render([webhook, { items, next }], refresh) {
    const actions = [
      button("Send a test", () => test(webhook, refresh)),
      button("Delete", () => remove(webhook), { icon: "trash", tone: "danger" }),
    ];
    const notes = `Sends ${webhook.actions.join(", ")} of ${webhook.projects.join(", ")} as ${webhook.format}`;
    return [
      pageHead({ title: webhook.host, trail: [["Webhooks", "/ui/webhooks"]], actions, notes }),
      webhook.disabled && remark("bad", `It sends nothing any more: ${whyDisabled(webhook)}.`),
      card(
        "Deliveries",
        muted("of the last 14 days"),
        items.length ? deliveryTable(items) : empty("None yet"),
        cursorPager(next),
      ),
    ];
  }
  return livePart(signal, load, render, ([, page]) => page.items[0]?.id);
}

/** @param {AbortSignal} signal */
function allWebhooks(signal) {
  const pages = paged(50);
  const help = h("p", {}, "A webhook tells Slack or a program when a job dies, diverges or cannot save.");
  return livePart(
    signal,
    async () => /** @type {Page<Webhook>} */ (await getAll("/v1/webhooks", {}, signal)).items,
    (items, refresh) => [
      pageHead({
        title: "Webhooks",
        actions: button("New webhook", () => create(refresh), { icon: "plus", tone: "primary" }),
      }),
      h("div", { class: "card" }, items.length ? pages.show(items, webhookTable) : empty("No webhooks", help)),
    ],
    (items) => items.map(({ id }) => id),
  );
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function webhooksPage({ params: [id], signal }) {
  if (!can("admin")) return { title: "Webhooks", body: empty("This page needs a token with the role admin") };
  return { title: "Webhooks", body: await (id ? oneWebhook(id, signal) : allWebhooks(signal)) };
}
