// Reads [{secret, headers, body}] from standard input, and prints for each "ok" or why the reference library refuses it.
import { readFileSync } from "node:fs";
import { Webhook } from "standardwebhooks";

function verdict({ secret, headers, body }) {
  try {
    new Webhook(secret).verify(body, headers);
    return "ok";
  } catch (error) {
    return error.message;
  }
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(verdict)));
