// Talks to the server. Every request may be sent twice, so one without a reply is sent again.
import { clearNotice, notice } from "./notices.js";

export const token = new URLSearchParams(location.search).get("token");
const PATIENCE = 15_000;
const PAUSE = 1000;
const NO_REPLY = "The server doesn't answer. This page keeps trying, and goes on once the command review runs.";

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function showConnection(isOnline) {
  document.body.classList.toggle("offline", !isOnline);
  if (isOnline) clearNotice("offline");
  else notice("offline", NO_REPLY, { bad: true });
}

// The reply's JSON, or with `asFile` its bytes. It throws the server's own message.
export async function ask(path, content, { asFile = false, patient = asFile } = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json", "X-Token": token }, body: JSON.stringify(content) };
  for (;;) {
    let response, reply;
    try {
      response = await fetch(`/api/${path}`, { ...request, signal: patient ? null : AbortSignal.timeout(PATIENCE) });
      reply = await (asFile && response.ok ? response.blob() : response.json());
    } catch {
      showConnection(false);
      await pause(PAUSE);
      continue;
    }
    showConnection(true);
    if (!response.ok) throw new Error(reply.error ?? response.statusText);
    return reply;
  }
}
