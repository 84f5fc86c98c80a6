// The server's events. A browser allows a host six connections, so one tab follows them for all.
import { request, serverEvents } from "./api.js";

/**
 * Besides the server's types there are "connected", after which anything may have changed, and "disconnected".
 * @typedef {{type: string, seq?: number, session?: string, call?: string, approval?: string, artifact?: string, thread?: string}} ServerEvent
 */

const tabs = new BroadcastChannel("cordon.events");
/** @type {Set<(event: ServerEvent) => void>} */
const listeners = new Set();

/** @param {(event: ServerEvent) => void} listener @param {AbortSignal} [signal] */
export function listen(listener, signal) {
  if (signal?.aborted) return;
  listeners.add(listener);
  signal?.addEventListener("abort", () => listeners.delete(listener));
}

export function follow() {
  tabs.onmessage = ({ data }) => listeners.forEach((listener) => listener(data));
  void (isSecureContext ? navigator.locks.request("cordon.events", lead) : lead());
}

/** @param {ServerEvent} event */
function announce(event) {
  if (isSecureContext) tabs.postMessage(event);
  listeners.forEach((listener) => listener(event));
}

async function lead() {
  /** @type {number | undefined} */
  let after;
  for (let failures = 0; ; failures++) {
    try {
      const response = await request("GET", "/v1/events", { query: { after } });
      failures = 0;
      announce({ type: "connected" });
      for await (const { name, data } of serverEvents(response)) {
        if (name === "problem") break;
        const event = /** @type {ServerEvent} */ (JSON.parse(data));
        after = event.seq;
        announce(event);
      }
    } catch {
      announce({ type: "disconnected" });
    }
    await pause(Math.min(100 * 2 ** failures, 5000));
  }
}

/** @param {number} ms */
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/**
 * Returns a function that has work done soon, and never twice at once. Calls that come meanwhile share one more run.
 * @param {() => Promise<unknown>} work
 * @param {(error: unknown) => void} failed
 * @param {number} [rest] is the least time between two runs
 */
export function coalesce(work, failed, rest = 150) {
  let running = false, wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    for (running = true; wanted; await pause(rest)) {
      wanted = false;
      await work().catch(failed);
    }
    running = false;
  };
}
