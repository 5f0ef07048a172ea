// Light or dark: the system's choice, until the user makes their own.

const KEY = "ckptd.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const colors = new Map();

/** Sends "change" when what was drawn on a canvas needs new colours. */
export const theme = new EventTarget();

const current = () => localStorage.getItem(KEY) ?? (systemDark.matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.dataset.theme = current();
  colors.clear();
  theme.dispatchEvent(new Event("change"));
}

export function toggleTheme() {
  localStorage.setItem(KEY, current() === "dark" ? "light" : "dark");
  applyTheme();
}

/** A CSS variable's colour as `rgb(…)`, for canvases. @param {string} variable */
export function color(variable) {
  if (!colors.has(variable)) {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = `var(${variable})`;
    colors.set(variable, getComputedStyle(probe).color);
    probe.remove();
  }
  return colors.get(variable) ?? "";
}

/** @param {string} variable @param {number} opacity */
export const faded = (variable, opacity) => color(variable).replace(/^rgb\((.*)\)$/, `rgba($1, ${opacity})`);

systemDark.addEventListener("change", applyTheme);
