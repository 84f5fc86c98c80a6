// What stands beside the editor, and tries its draft.
import { post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { icon } from "../../lib/icons.js";
import { latest } from "../../lib/latest.js";
import { exact } from "../../lib/text.js";
import { badge, command, explain, notice, segmented, status } from "../../lib/widgets.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { Page } from "../../lib/router.js" */
/** @import { Decision } from "../../lib/types.js" */
/** @import { Check, ReplayDifference, Replay, Ruling } from "./api.js" */
/** @import { Editor } from "./editor.js" */

/** @param {string} name @param {string} title @param {Child} aside @param {Child[]} content */
const panel = (name, title, aside, ...content) =>
  h("section", { class: `card policy-panel policy-${name}` }, h("header", null, h("h2", { class: "grow" }, title), aside), h("div", { class: "stack" }, ...content));

/** @param {Child[]} content */
const hint = (...content) => h("p", { class: "muted" }, ...content);

const mendFirst = () => hint("Mend the draft's errors first.");

/** @param {Editor} editor */
export function testResults(editor) {
  const total = h("span"), results = h("div");
  return {
    element: panel("tests", "Tests", total, results),
    /** @param {Check} report @param {boolean} wellFormed */
    show({ tests }, wellFormed) {
      const failed = tests.filter((t) => !t.passed), shown = [...failed, ...tests.filter((t) => t.passed)].slice(0, 200);
      fill(total, tests.length > 0 && (failed.length ? badge(`${number(failed.length)} of ${number(tests.length)} failed`, "bad") : badge(`${number(tests.length)} passed`, "good")));
      if (!wellFormed) fill(results, mendFirst());
      else if (!tests.length) fill(results, hint("A policy whose tests fail cannot be saved, so they keep a later edit from undoing what you meant:"), command('tests:\n  - call: Bash(git push)\n    expect: deny'));
      else {
        fill(results, h("ul", null, shown.map((t) => h("li", null, h("button", { type: "button", class: t.passed ? "good" : "bad", onclick: () => editor.goTo(t.line) },
          icon(t.passed ? "check" : "close"), h("span", { class: "unseen" }, t.passed ? "Passed:" : "Failed:"), h("code", { class: "grow" }, exact(t.subject)),
          h("span", { class: "muted" }, t.passed ? t.got : t.got === t.expect ? "wrong tier" : `${t.got}, not ${t.expect}`))))));
      }
    },
  };
}

/** @param {Page} page @param {Editor} editor */
export function tryBox(page, editor) {
  const examples = { command: "git push origin main", host: "api.example.com:443", call: "Read(.env)" };
  /** @type {keyof typeof examples} */
  let kind = "command";
  let wellFormed = true, file = "";
  const input = h("input", { class: "mono", "aria-label": "What to try", placeholder: examples[kind], spellcheck: "false", autocapitalize: "off", autocomplete: "off" });
  const answer = h("div", { class: "stack", role: "status" });
  const ask = latest(page.signal, async (signal) => {
    const typed = input.value.trim();
    if (!typed) return fill(answer, hint("See what the draft decides. Nothing runs."));
    if (!wellFormed) return fill(answer, mendFirst());
    const subject = kind === "command" ? `Bash(${typed})` : kind === "host" ? endpoint(typed) : typed;
    const d = /** @type {Decision} */ (await post("/v1/policy/explain", { text: editor.text, subject }, { signal })), { line } = d;
    return fill(answer,
      h("p", { class: "row" }, status(d.action), d.rule === "default" ? "by default" : h("code", null, exact(d.rule)),
        !!line && (d.file === file ? h("button", { type: "button", class: "policy-link", onclick: () => editor.goTo(line) }, `line ${line}`) : h("code", { class: "muted" }, `${d.file}:${line}`))),
      kind === "command" && !!d.parts?.length && command(typed, d.parts),
      hint(d.reason, kind !== "host" && d.action !== "deny" && ` It would run in the ${d.tier} tier.`));
  }, (error) => fill(answer, notice("warn", explain(error))));
  input.addEventListener("input", () => ask(200));
  page.key("t", "Try a command or a host", () => input.focus());
  ask();
  const kinds = segmented("What it is", [["command", "Command"], ["host", "Host"], ["call", "Other call"]], /** @type {keyof typeof examples} */ (kind), (chosen) => {
    input.placeholder = examples[(kind = chosen)];
    input.value = "";
    input.focus();
    ask();
  });
  return {
    element: panel("try", "Try it", kinds, input, answer),
    /** @param {boolean} ok @param {string} name the draft's file */
    update(ok, name) {
      [wellFormed, file] = [ok, name];
      ask();
    },
  };
}

/** Takes a host, with a port or not, or a whole address. @param {string} typed */
function endpoint(typed) {
  const url = typed.includes("://") ? URL.parse(typed) : null;
  if (url) return `${url.hostname}:${url.port || (url.protocol === "http:" ? 80 : 443)}`;
  return typed.includes(":") ? typed : `${typed}:443`;
}

/** @param {Page} page @param {Editor} editor */
export function preview(page, editor) {
  let wellFormed = true, dirty = false;
  const found = h("div", { class: "stack" });
  const period = h("select", { "aria-label": "Period", onchange: () => run() },
    [1, 7, 30].map((days) => h("option", { value: days * 86_400_000, selected: days === 7 }, days === 1 ? "Last day" : `Last ${days} days`)));
  const run = latest(page.signal, async (signal) => {
    if (!dirty) fill(found, hint("Edit the policy to see which past calls and connections it would have decided differently."));
    else if (!wellFormed) fill(found, mendFirst());
    else {
      found.ariaBusy = "true";
      fill(found, replayed(await post("/v1/policy/replay", { text: editor.text, period_ms: Number(period.value) }, { signal })));
    }
    found.ariaBusy = null;
  }, (error) => (fill(found, notice("warn", explain(error))).ariaBusy = null));
  return {
    element: panel("preview", "Past calls", period, found),
    /** @param {boolean} ok @param {boolean} changed */
    update(ok, changed) {
      [wellFormed, dirty] = [ok, changed];
      run(ok && changed ? 250 : 0);
    },
  };
}

/** @param {Replay} r */
function replayed(r) {
  if (!r.calls && !r.connections) return hint("No call was recorded in this period.");
  const notes = [
    r.against === "log" && "The saved policy does not load, so this compares with what was recorded.",
    r.partial && "Only the newest records were tried.",
    r.overruled && `Left out: ${count(r.overruled, "call")} that a brake, a hook or a scope decided.`,
    r.unjudged && `Left out: ${count(r.unjudged, "record")} that the log does not hold whole.`,
    r.masked && `Judged with a secret masked: ${count(r.masked, "call")}.`,
  ].filter(Boolean);
  return [
    h("div", { role: "status" }, h("strong", null, r.different ? `${number(r.different)} would change` : "Nothing would change"),
      hint(`Of ${count(r.calls, "call")} and ${count(r.connections, "connection")}`)),
    r.differences.map(difference), notes.length > 0 && hint(notes.join(" ")),
  ];
}

/** @param {ReplayDifference} d */
function difference(d) {
  const settings = (/** @type {Ruling} */ r) => [r.tier, r.image, ...(r.grants ?? [])].filter(Boolean).join(", ");
  const moved = d.old.action !== "deny" && d.new.action !== "deny" && settings(d.old) !== settings(d.new);
  const more = d.count - d.examples.reduce((sum, e) => sum + e.count, 0);
  return h("div", { class: "policy-difference" },
    h("p", { class: "row" }, status(d.old.action), d.old.action !== d.new.action && ["→", status(d.new.action)], h("code", null, exact(d.new.rule))),
    moved && hint(`${settings(d.old)} → ${settings(d.new)}`),
    h("ul", null,
      d.examples.map((e) => h("li", null, h("a", { class: "mono clip grow", href: `#/audit?record=${e.seq}` }, exact(e.what)), h("span", { class: "muted" }, `${number(e.count)}×`))),
      more > 0 && h("li", { class: "muted" }, `and ${number(more)} more`)));
}
