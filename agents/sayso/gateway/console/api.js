// The key, and requests to the gateway. Addresses are relative, so a proxy may put any path in front.

import { say } from "./dom.js";

const STORED = "sayso-key";
const PATIENCE_MS = 15_000;
const UNKNOWN_KEY = "This API key is unknown or revoked.";

export const UNREACHABLE = "The gateway cannot be reached.";

/** Its message is fit to show. `status` is HTTP's, or 0 where the gateway gave none. */
export class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export const address = (path) => new URL(`../v1/${path}`, import.meta.url);

export const key = () => sessionStorage.getItem(STORED);

/** Fires `change` on signing in or out. Its `detail` says why, if it was not the user's wish. */
export const keyEvents = new EventTarget();

export async function signIn(secret) {
  if (!/^[ -~]+$/.test(secret)) throw new Failure(UNKNOWN_KEY, 401); // a header could not carry it
  await request("signing-keys", { secret }); // the one route that every role may read
  sessionStorage.setItem(STORED, secret);
  keyEvents.dispatchEvent(new CustomEvent("change"));
}

export function signOut(why) {
  sessionStorage.removeItem(STORED);
  keyEvents.dispatchEvent(new CustomEvent("change", { detail: why }));
}

/** From the gateway's problem details. A key that it no longer knows is forgotten. */
export function refusal({ status, detail }) {
  if (status === 401) {
    if (key()) signOut(UNKNOWN_KEY);
    return new Failure(UNKNOWN_KEY, status);
  }
  if (status === 403) return new Failure(`Your key's role is not enough: ${detail}.`, status);
  return new Failure(`${detail[0].toUpperCase()}${detail.slice(1)}.`, status);
}

export async function request(path, { method = "GET", query = {}, body, secret = key() } = {}) {
  const url = address(path);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  let response, answer;
  try {
    response = await fetch(url, {
      method,
      headers: { Authorization: `Bearer ${secret}`, ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    throw new Failure(UNREACHABLE); // a proxy's own error page ends here too
  }
  if (response.ok) return answer;
  throw answer?.detail ? refusal({ ...answer, status: response.status }) : new Failure(UNREACHABLE);
}

/** Puts a failure's message in `notice`. Anything else is a fault of the console's, and is thrown on. */
export function report(error, notice) {
  if (!(error instanceof Failure)) throw error;
  say(notice, error.message);
}
