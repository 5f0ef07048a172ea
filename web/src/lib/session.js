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

/** @param {Role} role */
export const can = (role) => caller.role !== null && ROLES.indexOf(caller.role) >= ROLES.indexOf(role);

/** An admin of only some projects may not use the routes that concern the whole registry. */
export const ownsRegistry = () => can("admin") && caller.projects.includes("*");
