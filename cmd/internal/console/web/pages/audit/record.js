import { list, path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { dateAndTime } from "../../lib/format.js";
import { exact } from "../../lib/text.js";
import { command, dialog, failure, loading, status } from "../../lib/widgets.js";

/** @import { Decision } from "../../lib/types.js" */
/** As in supervisor/audit, whose other fields are shown as they come. @typedef {{seq: number, time: string, kind: string, session?: string, call?: {input: {script?: string}, decision: Decision}}} AuditRecord */

/**
 * Shows a record with the others of its call, until the dialog is closed.
 * @param {number} seq
 * @param {Map<string, string | undefined>} names of the sessions that the server has
 * @param {AbortSignal} signal
 */
export async function showRecord(seq, names, signal) {
  const content = h("div", { class: "stack audit-record" }, loading()), element = dialog(`Record ${seq}`, content);
  const closed = new Promise((resolve) => element.addEventListener("close", resolve));
  try {
    const records = /** @type {AuditRecord[]} */ (await list(path`/v1/audit/${seq}`, { signal })), { session } = records[0];
    fill(content,
      session && h("p", { class: "row muted" }, "Session", names.has(session) ? h("a", { href: path`#/sessions/${session}` }, names.get(session) ?? session) : h("code", null, session),
        "·", h("a", { href: path`#/audit?session=${session}` }, "All its records")),
      records.map((r) => section(r, r.seq === seq)),
      h("details", null, h("summary", { class: "muted" }, "As JSON"), h("pre", { class: "code" }, exact(JSON.stringify(records, null, 2)))));
  } catch (error) {
    fill(content, failure(error));
  }
  await closed;
}

/** @param {AuditRecord} record @param {boolean} chosen */
function section(record, chosen) {
  const { seq, time, kind, call } = record, script = call?.input.script;
  const rest = Object.entries(record).filter(([key]) => !["seq", "time", "kind", "session", "policy", "ref", "call_id"].includes(key));
  // The decision's limits, and where the sandbox stands, are for the JSON.
  const shown = rest.flatMap(([key, value]) => flatten(Array.isArray(value) ? key : "", value))
    .filter(([name]) => !/^(input\.(script|roots|home)|decision\.(limits|parts))/.test(name));
  return h("section", { class: "stack", "aria-current": chosen },
    h("h3", { class: "row" }, h("span", { class: "grow" }, kind), h("span", { class: "muted" }, `${dateAndTime(time)} · record ${seq}`)),
    script && command(script, call.decision.parts),
    h("dl", { class: "fields" }, shown.map(([name, value]) => [
      h("dt", null, name.replace(/^(input|decision)\./, "").replaceAll("_", " ")), h("dd", null, /(^|\.)(action|status|outcome)$/.test(name) ? status(value) : exact(value)),
    ])));
}

/** @param {string} name @param {unknown} value @returns {[string, string][]} */
function flatten(name, value) {
  if (Array.isArray(value)) return [[name, value.join("\n")]];
  if (value === null || typeof value !== "object") return [[name, String(value)]];
  return Object.entries(value).flatMap(([key, inner]) => flatten(name ? `${name}.${key}` : key, inner));
}
