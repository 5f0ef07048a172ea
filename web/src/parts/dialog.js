// Modal forms. A refusal shows inside the form, so that nothing typed is lost.
import { ApiError, hasCode } from "../lib/api.js";
import { byId, fill, fingerprint, focusTwin, h } from "../lib/dom.js";
import { debounced } from "../lib/live.js";
import { explain } from "./states.js";

/** @typedef {(name: string) => string} Values Reads the form's fields. */

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {Child} [body]
 * @property {string} [confirm] The button's label. Without one there is only Close.
 * @property {boolean} [danger]
 * @property {boolean} [wide]
 * @property {[code: string, label: string]} [override] After that error, a button submits with the value `force`.
 */

/** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] @returns {Values} */
function valuesOf(form, submitter) {
  const data = new FormData(form, submitter);
  return (name) => String(data.get(name) ?? "");
}

/** @param {Form & {submit?: (value: Values) => Promise<unknown>}} options */
export function openDialog({ title, body, confirm, danger, wide, override, submit }) {
  const problem = h("div");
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
  const force = h("button", { class: "danger", name: "force", value: 1 }, override?.[1]);
  form.addEventListener("input", () => force.remove());

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const values = valuesOf(form, event.submitter);
    const focused = document.activeElement;
    accept.disabled = force.disabled = true;
    try {
      await submit?.(values);
      dialog.close();
    } catch (error) {
      fill(problem, explain(error));
      if (override && hasCode(error, override[0])) footer.append(force);
      problem.scrollIntoView({ block: "nearest" });
    }
    accept.disabled = force.disabled = false;
    if (dialog.open && focused instanceof HTMLElement) focused.focus({ preventScroll: true });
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
  let newest = 0;

  async function update() {
    const mine = ++newest;
    try {
      const seen = await look(valuesOf(form));
      if (mine !== newest) return seen;
      if (drawn !== fingerprint(seen)) fill(preview, show(seen));
      [shown, drawn] = [fingerprint(gist(seen)), fingerprint(seen)];
      return seen;
    } catch (error) {
      if (mine === newest) {
        drawn = "";
        fill(preview, explain(error));
      }
      throw error;
    }
  }

  const askAgain = () => new Error("Nothing was done, as this differs from what you saw. Check it, and confirm again.");

  /** @param {Values} value */
  async function confirmed(value) {
    const agreed = shown;
    const seen = await update().catch((error) => {
      fill(preview); // the form itself shows the error
      throw error;
    });
    if (fingerprint(gist(seen)) !== agreed) throw askAgain();
    try {
      await submit(seen, value);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 412)) throw error;
      await update();
      throw askAgain();
    }
  }

  const form = openDialog({ ...options, body: [body, preview], submit: confirmed });
  const quietly = () => Promise.allSettled([form.isConnected && update()]);
  const accept = /** @type {HTMLButtonElement} */ (form.querySelector("footer > :last-child"));
  form.addEventListener("input", debounced(quietly));
  if (first !== undefined) return fill(preview, show(first));
  accept.disabled = true;
  await quietly();
  accept.disabled = false;
}
