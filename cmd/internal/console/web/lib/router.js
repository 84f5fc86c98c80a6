// Shows the page that the address's fragment names: #/SECTION/PART…?QUERY.
import { fill, h } from "./dom.js";
import { coalesce, listen } from "./events.js";
import { bind } from "./keys.js";
import { visible } from "./text.js";
import { empty, failure, isAbort, loading, report } from "./widgets.js";

/** @import { ServerEvent } from "./events.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Info } from "./types.js" */

/**
 * @typedef {object} Section
 * @property {string} name its place in the address
 * @property {string} label
 * @property {IconName} icon
 * @property {string} key follows g
 * @property {() => Promise<{default: (page: Page) => Promise<void>}>} load
 */

/** One visit to a page. All that it starts ends with it. */
export class Page {
  /** @param {Info} info @param {string[]} parts @param {URLSearchParams} query @param {AbortSignal} signal */
  constructor(info, parts, query, signal) {
    this.root = h("div", { class: "page" }, loading());
    this.info = info;
    /** A viewer's page offers no writes. */
    this.admin = info.role === "admin";
    /** What follows the section in the address. */
    this.parts = parts;
    this.query = query;
    this.signal = signal;
  }

  /** @param {string} text */
  title(text) {
    if (!this.signal.aborted) document.title = `${visible(text)} · Cordon`;
  }

  /** Adds a shortcut. @param {string} keys @param {string} label @param {() => unknown} run */
  key(keys, label, run) {
    bind(keys, label, run, this.signal);
  }

  /** Changes the address's query, and stays. @param {Record<string, string>} values an empty one is taken out */
  remember(values) {
    if (this.signal.aborted) return;
    for (const [name, value] of Object.entries(values)) value ? this.query.set(name, value) : this.query.delete(name);
    history.replaceState(null, "", location.hash.split("?")[0] + (this.query.size ? `?${this.query}` : ""));
  }

  /**
   * Loads now, and again after each event that matters and each gap in the events.
   * It returns a function that does so too.
   * @param {(event: ServerEvent) => boolean} matters
   * @param {() => Promise<unknown>} load
   * @param {number} [rest] is the least time between two loads
   */
  async live(matters, load, rest) {
    /** @type {Promise<unknown>} */
    let first = Promise.resolve();
    const again = coalesce(() => first.then(() => this.signal.aborted || load(), () => {}), report, rest);
    listen((event) => (event.type === "connected" || matters(event)) && again(), this.signal);
    await (first = load());
    return again;
  }
}

/** @param {HTMLElement} main @param {Section[]} sections @param {Info} info @param {(section?: Section) => void} entered */
export function route(main, sections, info, entered) {
  let visit = new AbortController();
  async function show() {
    visit.abort();
    visit = new AbortController();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    const [, where, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
    const [name, ...parts] = where.split("/");
    const section = name ? sections.find((s) => s.name === name) : sections[0];
    const page = new Page(info, [], new URLSearchParams(query), visit.signal);
    entered(section);
    page.title(section?.label ?? "Not found");
    fill(main, page.root).focus({ preventScroll: true });
    scrollTo(0, 0);
    try {
      page.parts = parts.filter(Boolean).map(decodeURIComponent);
      if (section) await (await section.load()).default(page);
      else fill(page.root, empty("search", "There is no such page", h("a", { href: "#/" }, `Go to the ${sections[0].label.toLowerCase()}`)));
    } catch (error) {
      if (!isAbort(error)) fill(page.root, failure(error, () => location.reload()));
    }
  }
  addEventListener("hashchange", show);
  void show();
}
