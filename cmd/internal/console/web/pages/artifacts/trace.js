// What each gate and stage of a watch decided about a comment.
import { list } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { coalesce, listen } from "../../lib/events.js";
import { number } from "../../lib/format.js";
import { at, badge, dialog, failure, loading } from "../../lib/widgets.js";

/** @import { Remark, Step } from "./types.js" */

/** @param {string} outcome */
const toneOf = (outcome) => (/^(deny|denied|fail|dropped|refused|killed)/.test(outcome) ? "bad" : /^(allow|act|brief|patch|reply$|published|posted)/.test(outcome) ? "good" : "warn");

/** @param {Step} s */
const drawStep = (s) => h("li", null,
  h("div", { class: "row" }, h("strong", null, s.stage), badge(s.outcome, toneOf(s.outcome)), h("span", { class: "grow" }), h("span", { class: "muted" }, `${s.by}, `, at(s.at))),
  s.reason && h("p", null, s.reason), s.detail && h("pre", { class: "code", tabindex: 0 }, s.detail),
  s.model && h("p", { class: "muted" }, `${s.model}: ${number(s.input_tokens ?? 0)} tokens in, ${number(s.output_tokens ?? 0)} out`));

/** @param {import("../../lib/router.js").Page} page @param {string} url @param {Remark} comment */
export function showTrace(page, url, comment) {
  const body = h("div", null, loading()), shown = new AbortController(), signal = AbortSignal.any([shown.signal, page.signal]);
  dialog(`Trace of ${comment.id}`, body).addEventListener("close", () => shown.abort());
  const load = coalesce(async () => {
    const steps = /** @type {Step[]} */ (await list(`${url}/trace`, { signal }));
    fill(body, steps.length ? h("ol", { class: "trace" }, steps.map(drawStep))
      : h("p", { class: "muted" }, "No watch has decided anything about it. One must be running before a comment is handed over: ", h("code", null, `cordon watch ${page.parts[0]}`)));
  }, (error) => fill(body, failure(error)));
  listen((event) => (event.type === "connected" || event.type === "published.traced" && event.thread === comment.thread) && load(), signal);
  void load();
}
