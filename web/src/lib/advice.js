// What to do about an error, for a person at a page. The server's own hints are for those who write requests.

const ADVICE = new Map([
  ["no_run", "It may have been removed for good. Upper and lower case count in a name."],
  ["no_project", "It may have been deleted. Upper and lower case count in a name."],
  ["no_such_ref", "The run's page lists its checkpoints, its tags and its trash."],
  ["unauthorized", "Sign in again."],
  ["forbidden", "Ask an admin of the project to do it, or to give you the right."],
  ["conflict", "Nothing was changed."],
  ["precondition_failed", "Somebody else got there first, so nothing was changed."],
  ["run_trashed", "Restore the run first, or choose another name."],
  ["run_renamed", "Use its new name."],
  ["run_trains", "Choose a new name, or a run that holds releases."],
  ["run_versioned", "Use Release to add a version to it."],
  ["project_deleted", "Choose another project."],
  ["unsound_source", "Release a sound checkpoint, unless you know that this one is right."],
  ["tagged", "Deleting it would take the branch's newest files away."],
  ["awaited", "That job has not saved yet, so it could not restart without this."],
  ["no_healthy_checkpoint", "Restore a good one from the trash, or upload the damaged files again."],
  ["damaged_blob", "Uploading the same file again heals it."],
  ["slimmed", "Its weights are still there, in the slim checkpoint."],
  ["no_weights", "Download its files as they are."],
  ["over_quota", "Purge the project's trash on the Storage page, or ask an admin for a higher quota."],
]);

/** A parameter, a method, a route, a header, JSON, or a command. */
const API_SYNTAX = /\w=|\b(GET|PUT|POST|PATCH|DELETE)\b|\/v1\/|…\/|If-Match|[{`]|\b(curl|ckpt) /;

/** @param {{code?: string, hint?: string}} error */
export const adviceFor = ({ code = "", hint = "" }) => ADVICE.get(code) ?? (API_SYNTAX.test(hint) ? "" : hint);

/** The server's text with a capital and a full stop. @param {string} text */
export const sentence = (text) =>
  text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.!?]$/, "$&.");
