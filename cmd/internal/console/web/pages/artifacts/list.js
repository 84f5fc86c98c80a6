// All published artifacts.
import { list, path } from "../../lib/api.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { moveFocus } from "../../lib/keys.js";
import { ago, badge, empty, heading, loading } from "../../lib/widgets.js";
import { publishButton } from "./publish.js";

/** @import { Published } from "./types.js" */

const mostRows = 200;

/** @param {Published} a */
const row = (a) => h("tr", null,
  h("td", null, h("a", { href: path`#/artifacts/${a.id}`, class: "clip" }, a.name)),
  h("td", null, h("div", { class: "row" }, a.open_threads ? count(a.open_threads, "open thread") : h("span", { class: "muted" }, "None open"), a.waiting > 0 && badge(`${a.waiting} with the agent`, "warn"))),
  h("td", { class: "wide-only muted clip" }, `${a.newest.number}, by ${a.newest.author.name}`),
  h("td", { class: "number muted" }, ago(a.newest.created_at)));

/** @param {import("../../lib/router.js").Page} page */
export async function showList(page) {
  /** @type {Published[]} */
  let all = [];
  const rows = h("tbody"), draw = keyed(rows, (/** @type {Published} */ a) => a.id, row), below = h("div", null, loading());
  const search = h("input", { type: "search", "aria-label": "Filter", placeholder: "Filter by name or id", hidden: true, oninput: show });
  const table = h("table", { class: "table card session-table", hidden: true }, h("thead", null, h("tr", null,
    ["Artifact", "Comments", "Version", "Published"].map((name, i) => h("th", { scope: "col", class: ["", "", "wide-only", "number"][i] }, name)))), rows);

  function show() {
    const found = all.filter((a) => `${a.name} ${a.id}`.toLowerCase().includes(search.value.trim().toLowerCase()));
    draw(found.slice(0, mostRows));
    [table.hidden, search.hidden] = [!found.length, !all.length];
    fill(below, found.length > mostRows ? h("p", { class: "muted" }, `These are the ${mostRows} of ${count(found.length, "artifact")} that changed last. Filter to find another.`)
      : !found.length && h("div", { class: "card" }, all.length ? empty("search", "No artifact matches")
        : empty("file", "Nothing is published yet", "An agent publishes with its Artifact tool. An admin can too:", h("pre", { class: "code" }, "cordon artifact publish page.html"))));
  }

  fill(page.root, heading("Artifacts", "Published files, with their versions and comments.", search, page.admin && publishButton("Publish a file")), table, below);
  page.key("/", "Filter", () => search.focus());
  page.key("j", "Next artifact", () => moveFocus(".session-table a", 1));
  page.key("k", "Previous artifact", () => moveFocus(".session-table a", -1));
  await page.live(({ artifact, type }) => !!artifact && type !== "published.traced", async () => {
    all = await list("/v1/published", { signal: page.signal });
    show();
  }, 1000);
}
