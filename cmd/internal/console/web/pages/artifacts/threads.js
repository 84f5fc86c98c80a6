// An artifact's comments. Their text is only ever shown as text.
import { path, post } from "../../lib/api.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { ago, badge, button, segmented } from "../../lib/widgets.js";
import { showTrace } from "./trace.js";

/** @import { Page } from "../../lib/router.js" */
/** @import { Tone } from "../../lib/widgets.js" */
/** @import { HandOver, Remark, Thread } from "./types.js" */

const longest = 16 << 10, threadsAtOnce = 50;

/** @type {Record<HandOver["state"], [string, Tone]>} */
const states = {
  open: ["Waiting for the agent", "warn"], acknowledged: ["The agent is on it", "accent"], answered: ["Answered", "good"],
  withdrawn: ["Withdrawn", "plain"], superseded: ["Replaced by a later one", "plain"],
};

/** A box that keeps its text until that is stored. @param {string} url @param {string} [thread] */
function drawComposer(url, thread) {
  const label = thread ? "Reply" : "Comment", text = h("textarea", { rows: thread ? 1 : 3, "aria-label": label, placeholder: thread ? "Reply…" : "Start a thread…" });
  async function send(/** @type {boolean} */ toAgent) {
    const sent = text.value, bytes = new TextEncoder().encode(sent).length;
    if (!sent.trim()) return text.focus();
    if (bytes > longest) throw new Error(`the comment has ${number(bytes)} bytes, and may have ${number(longest)} (16 KiB); shorten it, or split it`);
    await post(`${url}/comments`, { text: sent, thread, to_agent: toAgent });
    if (text.value === sent) text.value = "";
  }
  const plain = button(label, () => send(false), { small: true });
  text.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && plain.click());
  return h("div", { class: "composer" }, text, h("div", { class: "row" }, plain, button(`${label} and hand to the agent`, () => send(true), { small: true, kind: "primary" })));
}

/** @param {Page} page @param {string} url @param {(version: number) => void} compare */
export function drawThreads(page, url, compare) {
  const writes = page.info.role !== "viewer", small = /** @type {const} */ ({ small: true, kind: "quiet" });
  /** @type {Thread[]} */
  let all = [];
  let filter = "open", most = threadsAtOnce;
  /** Those that were open during this visit stay in view, so that an answer does not vanish as it comes. */
  const wasOpen = /** @type {Set<string>} */ (new Set());
  /** @type {Map<string, {element: HTMLElement, update: (t: Thread) => void}>} */
  const cards = new Map();

  /** @param {Remark} c */
  function drawComment(c) {
    const at = url + path`/comments/${c.id}`, handed = c.hand_over, waits = handed?.state === "open" || handed?.state === "acknowledged", made = handed?.version;
    return h("li", { class: c.author.agent ? "comment agent" : "comment" },
      h("header", { class: "row" }, h("strong", null, c.author.name), c.author.agent && badge("agent", "accent"), h("span", { class: "muted" }, ago(c.created_at), ` · version ${c.version}`)),
      h("div", { class: "prose verbatim" }, c.text),
      !c.author.agent && h("footer", { class: "row" }, handed && badge(...states[handed.state]),
        made ? button(`Changes in version ${made}`, () => compare(made), small) : undefined,
        writes && (waits ? button("Withdraw", () => post(`${at}/withdraw`), small) : button(handed ? "Hand over again" : "Hand to the agent", () => post(`${at}/hand-over`), small)),
        handed && button("Trace", () => showTrace(page, at, c), small)));
  }

  /** Its reply box is made once, and so keeps what is being typed. @param {string} id */
  function makeCard(id) {
    const head = h("header"), comments = h("ol"), draw = keyed(comments, (/** @type {Remark} */ c) => c.id, drawComment);
    const element = h("li", { class: "card thread" }, head, comments, writes && drawComposer(url, id));
    let resolved = /** @type {boolean | undefined} */ (undefined);
    return { element, update(/** @type {Thread} */ t) {
      draw(t.comments);
      if (resolved === !!t.resolved) return;
      resolved = !!t.resolved;
      fill(head, h("code", { class: "grow muted" }, id), t.resolved && badge(`Resolved by ${t.resolved.by.name}`, "good"),
        writes && button(resolved ? "Reopen" : "Resolve", () => post(url + path`/threads/${id}/${resolved ? "reopen" : "resolve"}`), small));
    } };
  }

  const threads = h("ol", { class: "stack threads" }), below = h("div", { class: "row paging" });
  const place = keyed(threads, (/** @type {Thread} */ t) => t.id, (t) => cards.get(t.id)?.element ?? h("li"), () => 0);

  function show(now = all) {
    all = now;
    for (const t of all) if (!t.resolved) wasOpen.add(t.id);
    const found = all.filter((t) => filter === "all" || wasOpen.has(t.id)).reverse(), shown = found.slice(0, most);
    for (const t of shown) (cards.get(t.id) ?? cards.set(t.id, makeCard(t.id)).get(t.id))?.update(t);
    place(shown);
    fill(below, found.length > most ? button(`Show older (${count(found.length - most, "thread")})`, showOlder, { small: true })
      : !found.length && h("p", { class: "muted" }, all.length ? "Every thread is resolved." : "There are no comments yet."));
  }

  function showOlder() {
    most += threadsAtOnce;
    show();
  }

  const element = h("section", { class: "stack discussion", "aria-label": "Comments" },
    h("div", { class: "row" }, h("h2", { class: "grow" }, "Comments"), segmented("Threads", [["open", "Open"], ["all", "All"]], filter, (value) => {
      filter = value;
      wasOpen.clear();
      show();
    })), writes && drawComposer(url), threads, below);
  if (writes) page.key("c", "Write a comment", () => element.querySelector("textarea")?.focus());
  return { element, show };
}
