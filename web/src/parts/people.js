// The people who have signed in through the provider.
import { getAll, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, integer } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { reload } from "../lib/router.js";
import { caller, ROLES } from "../lib/session.js";
import { button } from "./controls.js";
import { openDialog } from "./dialog.js";
import { age, badge, card, facts, muted } from "./layout.js";
import { remark, toast } from "./states.js";
import { paged, table } from "./table.js";

/** Leaves out a role that reaches no further than the one above it. @param {Rights} rights */
const distinct = (rights) =>
  ROLES.map((role) => ({ role, projects: rights[role]?.join(", ") ?? "" }))
    .filter(({ projects }, at, all) => projects && projects !== all[at + 1]?.projects)
    .reverse();

/** @param {Rights} rights */
export const rightsList = (rights) =>
  facts(distinct(rights).map(({ role, projects }) => [role, h("code", {}, projects)]));

/** @param {Person} person */
function rightsCell({ rights }) {
  const lines = distinct(rights).map(({ role, projects }) => h("div", {}, badge(role), " ", h("code", {}, projects)));
  return lines.length ? lines : muted("none");
}

/** @param {Person} person */
function end(person) {
  openDialog({
    title: `End the tokens of ${person.name}?`,
    body: [
      h("p", {}, "All their tokens, sessions and webhooks end at once. A job with such a token is refused."),
      h("p", {}, "They can sign in again for as long as the provider lets them."),
      person.id === caller.person?.id && remark("bad", "This is you, so you will be signed out."),
    ],
    confirm: "End them all",
    danger: true,
    submit: async () => {
      const ended = await send("DELETE", `/v1/admin/people/${person.id}/tokens`);
      await reload();
      toast(`Ended ${counted(ended.tokens, "token")} and ${counted(ended.sessions, "session")}`);
    },
  });
}

/** @param {Person[]} people */
const peopleTable = (people) =>
  table(
    [
      { title: "Name", class: "wrap", cell: (person) => h("b", {}, person.name) },
      { title: "Rights", class: "wrap", cell: rightsCell },
      { title: "Last sign-in", cell: (person) => muted(age(person.signed_in_at)) },
      { title: "Tokens", class: "number", cell: (person) => integer(person.tokens) },
      { title: "", class: "actions", cell: (person) => button("End tokens", () => end(person), { tone: "danger" }) },
    ],
    people,
  );

/** @param {AbortSignal} signal */
export function peopleCard(signal) {
  const pages = paged(50);
  const load = async () =>
    /** @type {Page<Person>} */ (await getAll("/v1/admin/people", {}, signal)).items.sort((a, b) =>
      a.name.localeCompare(b.name),
    );
  return livePart(
    signal,
    load,
    (people) => people.length > 0 && card("People", null, pages.show(people, peopleTable)),
    (people) => people.length,
  );
}
