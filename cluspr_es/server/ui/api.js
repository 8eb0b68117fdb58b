// Requests to the service. A query or an id goes only into a body, never into a URL.

import { make } from "./dom.js";
import { signOut, view } from "./state.js";

const GRACE = 3; // seconds past the service's own timeout

export const session = { user: "", timeout: 30, collections: [] };

async function send(path, body, signal) {
  const headers = { authorization: `Bearer ${sessionStorage.token}`, "content-type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body, signal });
  if (response.ok) return response;
  if (response.status === 401) signOut(session.user ? "Your token is no longer valid." : "The token is wrong.");
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.reason ?? `The service answered ${response.status}.`), { kind: error?.type });
}

function explain(error) {
  if (error.name === "TimeoutError") throw new Error(`The service has not answered in ${session.timeout + GRACE} seconds.`);
  throw error instanceof TypeError ? new Error("The service cannot be reached, or broke off its answer.") : error;
}

function exchange(path, body, signal) {
  const limits = [AbortSignal.timeout((session.timeout + GRACE) * 1000), ...(signal ? [signal] : [])];
  return send(path, body, AbortSignal.any(limits)).then((response) => response.json()).catch(explain);
}

const own = (path) => `/${encodeURIComponent(view().collection)}/${path}`;

export const ask = (name, request, signal) => exchange(own(`_ui/${name}`), JSON.stringify(request), signal);
export const begin = async () => Object.assign(session, await exchange("/_ui/session", "{}"));
export const mayWrite = () => session.collections.some(({ name, role }) => name === view().collection && role !== "reader");

export async function remove(id, signal) {
  const { items } = await exchange(own("_bulk"), `${JSON.stringify({ delete: { _id: id } })}\n`, signal);
  if (items[0].delete.error) throw new Error(items[0].delete.error.reason);
}

// The service calls whatever it sends a stream of bytes, so the browser saves it and never shows it.
export async function download(name, request, file, signal) {
  const bytes = await send(own(`_ui/${name}`), JSON.stringify(request), signal).then((response) => response.blob()).catch(explain);
  const href = URL.createObjectURL(bytes);
  make("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
