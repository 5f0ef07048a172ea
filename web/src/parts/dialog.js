// Modal forms. A refusal shows inside the form, so that nothing typed is lost.
import { ApiError, hasCode } from "../lib/api.js";
import { byId, fill, fingerprint, focusTwin, h } from "../lib/dom.js";
import { debounced, turns } from "../lib/live.js";
import { explain } from "./states.js";

/** How long a dialog that asks again takes no answer, so that a double click cannot give one. */
const READING_MS = 1000;

/** @typedef {(name: string) => string} Values Reads the form's fields. */

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {Child} [body]
 * @property {string} [confirm] The button's label. Without one there is only Close.
 * @property {boolean} [danger]
 * @property {boolean} [wide]
 * @property {[label: string, ...codes: string[]]} [override] After such an error, a button submits with the value `force`.
 */

/** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] @returns {Values} */
function valuesOf(form, submitter) {
  const data = new FormData(form, submitter);
  return (name) => String(data.get(name) ?? "");
}

class AskAgain extends Error {
  message = "Nothing was done, as this differs from what you saw. Check it, and confirm again.";
}

/** The form's buttons do not submit until `work` is done. @param {HTMLFormElement} form @param {Promise<unknown>} work */
async function busyWith(form, work) {
  const buttons = [...form.querySelectorAll("button")].filter((button) => button.type === "submit");
  const set = (/** @type {boolean} */ busy) => {
    form.ariaBusy = String(busy);
    for (const button of buttons) button.disabled = busy;
  };
  set(true);
  await work.finally(() => set(false));
}

/** @param {Form & {submit?: (value: Values) => Promise<unknown>}} options */
export function openDialog({ title, body, confirm, danger, wide, override, submit }) {
  const problem = h("div", { tabindex: -1 });
  const accept = h("button", { class: danger ? "danger solid" : "primary" }, confirm);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, confirm ? "Cancel" : "Close");
  const footer = h("footer", {}, cancel, confirm && accept);
  const form = h("form", { onsubmit }, h("h2", {}, title), body, problem, footer);
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, class: wide && "wide" }, form);
  const opener = document.activeElement;
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (opener && !opener.isConnected) focusTwin(byId("main"), opener);
  });
  // It follows the usual button, which Enter in a field must go on pressing.
  const force = h("button", { class: "danger", name: "force", value: 1 }, override?.[0]);
  form.addEventListener("input", () => force.remove());

  /** @param {Values} values */
  async function attempt(values) {
    try {
      await submit?.(values);
      dialog.close();
    } catch (error) {
      fill(problem, explain(error));
      problem.scrollIntoView({ block: "nearest" });
      if (override && hasCode(error, ...override.slice(1))) footer.append(force);
      if (!(error instanceof AskAgain)) return;
      force.remove();
      problem.focus(); // and not a button, which a key that is held down would press
      await new Promise((read) => setTimeout(read, READING_MS));
    }
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const focused = document.activeElement;
    await busyWith(form, attempt(valuesOf(form, event.submitter)));
    const hasLostFocus = dialog.open && !form.contains(document.activeElement);
    if (hasLostFocus && focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }

  document.body.append(dialog);
  dialog.showModal();
  return form;
}

/**
 * A dialog that acts only on what it has shown. It looks at the present state when it opens, when a field changes, and
 * once more before it acts. If that has changed, or the server says so with a 412, it shows the new state and asks again.
 * @template T
 * @param {Form & {
 *   look: (value: Values) => Promise<T>,
 *   show: (seen: T) => Child,
 *   first?: T,
 *   gist?: (seen: T) => unknown,
 *   submit: (seen: T, value: Values) => Promise<unknown>,
 * }} options `gist` is the part of the state that the user agrees to; by default all of it. `first` is
 *   the state that the fields were filled from.
 */
export async function openPreview({ look, show, first, gist = (seen) => seen, submit, body, ...options }) {
  const preview = h("div", { class: "stack preview", "aria-live": "polite" });
  /** @type {string | null} */
  let shown = first === undefined ? null : fingerprint(gist(first));
  let drawn = "";
  const takeTurn = turns();

  async function update() {
    const isNewest = takeTurn();
    try {
      const seen = await look(valuesOf(form));
      if (!isNewest()) return seen;
      const now = fingerprint(seen);
      if (drawn !== now) fill(preview, show(seen));
      [shown, drawn] = [fingerprint(gist(seen)), now];
      return seen;
    } catch (error) {
      if (isNewest()) {
        drawn = "";
        fill(preview, explain(error));
      }
      throw error;
    }
  }

  /** @param {Values} value */
  async function confirmed(value) {
    const agreed = shown;
    const seen = await update().catch((error) => {
      fill(preview); // the form itself shows the error
      throw error;
    });
    if (fingerprint(gist(seen)) !== agreed) throw new AskAgain();
    try {
      await submit(seen, value);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 412)) throw error;
      await update();
      throw new AskAgain();
    }
  }

  const form = openDialog({ ...options, body: [body, preview], submit: confirmed });
  const quietly = () => Promise.allSettled([form.isConnected && update()]);
  form.addEventListener("input", debounced(quietly));
  if (first === undefined) await busyWith(form, quietly());
  else fill(preview, show(first));
}
