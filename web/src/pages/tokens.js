// The tokens of the person who has signed in.
import { caller } from "../lib/session.js";
import { card, pageHead } from "../parts/layout.js";
import { rightsList } from "../parts/people.js";
import { empty } from "../parts/states.js";
import { ownTokensCard } from "../parts/tokens.js";

/** @param {Visit} visit @returns {Promise<View>} */
export async function tokensPage({ signal }) {
  const { person } = caller;
  if (!person) return { title: "Tokens", body: empty("This page is for people who came through single sign-on") };
  const body = [
    pageHead({ title: "Tokens" }),
    await ownTokensCard(signal),
    card("What your groups allow", null, rightsList(person.rights)),
  ];
  return { title: "Tokens", body };
}
