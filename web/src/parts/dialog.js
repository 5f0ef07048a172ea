// A modal form. A refusal shows inside it, so that nothing typed is lost.
import { fill, h } from "../lib/dom.js";
import { explain } from "./states.js";

/**
 * @param {object} options
 * @param {string} options.title
 * @param {Child} options.body
 * @param {string} [options.confirm] The button's label. Without one there is only Close.
 * @param {boolean} [options.danger]
 * @param {(value: (name: string) => string) => Promise<unknown>} [options.submit] Gets a reader of the form's fields.
 */
export function openDialog({ title, body, confirm, danger, submit }) {
  const problem = h("div");
  const accept = h("button", { class: danger ? "danger solid" : "primary" }, confirm);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, confirm ? "Cancel" : "Close");
  const form = h("form", { onsubmit }, h("h2", {}, title), body, problem, h("footer", {}, cancel, confirm && accept));
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const data = new FormData(form);
    accept.disabled = true;
    try {
      await submit?.((name) => String(data.get(name) ?? ""));
      dialog.close();
    } catch (error) {
      fill(problem, explain(error));
    }
    accept.disabled = false;
  }

  document.body.append(dialog);
  dialog.showModal();
}
