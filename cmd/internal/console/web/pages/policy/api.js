// The policy's part of the API. supervisor/api/policy.go defines the types.
import { request } from "../../lib/api.js";

/** @typedef {{line?: number, column?: number, message: string, rule?: string}} Fault */
/** @typedef {{line: number, subject: string, expect: string, got: string, rule: string, passed: boolean}} TestResult */
/** @typedef {{ok: boolean, file: string, ceiling?: string, rules: number, errors: Fault[], warnings: Fault[], tests: TestResult[]}} Check */
/** @typedef {{action: string, tier?: string, image?: string, grants?: string[], rule: string}} Ruling */
/** @typedef {{kind: string, old: Ruling, new: Ruling, count: number, examples: {what: string, count: number, seq: number}[]}} ReplayDifference */
/**
 * @typedef {{against: "saved" | "log", calls: number, connections: number, different: number,
 *   overruled: number, unjudged: number, masked: number, partial?: boolean, differences: ReplayDifference[]}} Replay
 */
/** @typedef {{host: string, port: number, count: number, time: string, session: string, seq: number, reason: string, entry?: string, obstacle?: string}} BlockedHost */
/** @typedef {{seq: number, time: string, via: string, author?: string, detail?: string, version: string}} Version */

/** A file's text with plain line ends, its ETag, and the line end that it had. @typedef {{text: string, version: string, lineEnd: string}} Saved */

/** @param {string} url @param {AbortSignal} signal @returns {Promise<Saved>} */
export async function readPolicy(url, signal) {
  const response = await request("GET", url, { signal }), bytes = new Uint8Array(await response.arrayBuffer());
  const text = new TextDecoder(bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8").decode(bytes);
  return { text: text.replace(/\r\n?/g, "\n"), version: response.headers.get("ETag") ?? "", lineEnd: text.includes("\r\n") ? "\r\n" : "\n" };
}

/** Fails with status 412 unless the file is still the base. @param {string} text @param {Saved} base @returns {Promise<Saved>} */
export async function savePolicy(text, { version, lineEnd }) {
  const response = await request("PUT", "/v1/policy", { text: text.replaceAll("\n", lineEnd), headers: { "If-Match": version } });
  return { text, version: response.headers.get("ETag") ?? "", lineEnd };
}
