// A real OpenID Connect provider on loopback. Its argument is JSON: {port, client, accounts}, with claims by login name.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const { port, client, accounts } = JSON.parse(process.argv[2]);
const FORM = `<!doctype html><link rel="icon" href="data:,"><main aria-busy="false"><h1>The provider</h1>
<form method="post"><label>Login<input name="login"></label><button>Continue</button></form></main>`;

const provider = new Provider(`http://localhost:${port}`, {
  clients: [client],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  cookies: { keys: [randomUUID()] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
});

// The library's own login page loads fonts from the web.
async function logIn(request, response) {
  if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URLSearchParams(await text(request)).get("login");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? logIn : serve)(request, response),
).listen(port, "127.0.0.1", () => console.log("ready"));
