// Who is using the UI, and what they may do. The server enforces it; this only decides which controls to show.
import { get } from "./api.js";

const ROLES = /** @type {const} */ (["read", "eval", "write", "admin"]);
export { ROLES };

/** @type {Caller} */
export let caller = { name: "", role: null, projects: [], anonymous: true, auth: true };

/** @param {AbortSignal} signal */
export async function loadCaller(signal) {
  caller = await get("/v1/whoami", {}, signal);
}

/** The globs of the projects in which the caller has that role, if they have it anywhere. @param {Role} role */
export const projectsFor = (role) => caller.person?.rights[role] ?? caller.projects;

/** @param {string} glob @param {string} name */
function matches(glob, name) {
  const pattern = glob.replaceAll(".", "\\.").replaceAll("?", ".").replaceAll("*", ".*").replaceAll("[!", "[^");
  try {
    return new RegExp(`^${pattern}$`).test(name);
  } catch {
    return false; // a bracket that is never closed, which no name holds
  }
}

/** Without a project, whether the caller has the role in any. @param {Role} role @param {string} [project] */
export const can = (role, project) =>
  caller.role !== null &&
  ROLES.indexOf(caller.role) >= ROLES.indexOf(role) &&
  (project === undefined || projectsFor(role).some((glob) => matches(glob, project)));

/** An admin of only some projects may not use the routes that concern the whole registry. */
export const ownsRegistry = () => can("admin") && caller.projects.includes("*");
