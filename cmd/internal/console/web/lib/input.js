// A call's input, for a person to judge: all of it, with nothing that hides.
import { h } from "./dom.js";
import { exact } from "./text.js";
import { command } from "./widgets.js";

/** @import { Decision } from "./types.js" */

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** A model may send any JSON, such as an object in a string. @param {unknown} input @returns {Record<string, unknown>} */
export const fieldsOf = (input) => (typeof input === "object" && !Array.isArray(input) ? { ...input } : input === undefined ? {} : { input });

/** The part of an input that says most about it, on one line. @param {Record<string, unknown>} input */
export function gist(input) {
  const value = ["command", "action", "args", "pattern", "file_path", "path", "code", "module", "message", "job", "artifact"].map((name) => input[name]).find((v) => v) ?? "";
  return exact((Array.isArray(value) ? value.map(asText).join(" ") : asText(value)).slice(0, 400).replace(/\s*\n\s*/g, " ⏎ "));
}

/**
 * @param {Record<string, unknown>} input
 * @param {string} [script] is shown first, and stands for the field that equals it
 * @param {Decision["parts"]} [parts] are marked in it
 */
export function inputOf(input, script, parts) {
  const fields = Object.entries(input).filter(([, value]) => value !== null && value !== script).map(([name, value]) => [name, asText(value)]);
  /** @type {Record<string, string | undefined>} */
  const tones = { old_string: "bad", new_string: "good", content: "plain", code: "plain" };
  return [
    script ? command(script, parts) : undefined,
    fields.length > 0 && h("dl", { class: "fields" }, fields.map(([name, text]) => [
      h("dt", null, exact(name)),
      h("dd", null, tones[name] || text.includes("\n") ? h("pre", { class: `code ${tones[name] ?? ""}`, tabindex: 0 }, exact(text)) : h("code", null, exact(text))),
    ])),
  ];
}
