// Publishes a file from the user's machine.
import { path, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { size } from "../../lib/format.js";
import { button, report, toast } from "../../lib/widgets.js";

/** @import { Published } from "./types.js" */

const largest = 8 << 20;

/** @param {File} file @returns {Promise<string>} */
const base64 = (file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(String(reader.result).split(";base64,")[1] ?? "");
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(file.slice());
});

/** @param {File} file @param {Published} [to] */
async function publish(file, to) {
  if (file.size > largest) throw new Error(`${file.name} is larger than ${size(largest)}, the most that can be published`);
  const content = await base64(file);
  /** @type {Published} */
  const a = await (to ? post(path`/v1/published/${to.id}/versions`, { content, base: to.newest.number }) : post("/v1/published", { content, name: file.name }));
  toast(`Version ${a.newest.number} is published.`);
  location.hash = path`#/artifacts/${a.id}`;
}

/** @param {string} label @param {Published} [to] gets a further version */
export function publishButton(label, to) {
  const input = h("input", { type: "file", hidden: true, onchange: () => {
    if (input.files?.[0]) publish(input.files[0], to).catch(report).finally(() => (input.value = ""));
  } });
  return [button(label, () => input.click(), { icon: "upload", kind: to ? undefined : "primary" }), input];
}
