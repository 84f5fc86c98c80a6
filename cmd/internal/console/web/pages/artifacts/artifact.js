// One published artifact: a version or its changes, beside the comments.
import { get, list, path, Problem, request } from "../../lib/api.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { download } from "../../lib/files.js";
import { size } from "../../lib/format.js";
import { latest } from "../../lib/latest.js";
import { drawPatch, parse } from "../../lib/patch.js";
import { formOf, preview } from "../../lib/preview.js";
import { ago, badge, button, confirm, empty, failure, heading, loading, report, segmented } from "../../lib/widgets.js";
import { publishButton } from "./publish.js";
import { drawThreads } from "./threads.js";

/** @import { Page } from "../../lib/router.js" */
/** @import { Discussion, Published, Version } from "./types.js" */

/** @param {Page} page */
export async function showArtifact(page) {
  const [id] = page.parts, url = path`/v1/published/${id}`, { signal } = page;
  const top = h("div"), viewer = drawViewer(page, url), threads = drawThreads(page, url, viewer.compare);
  const layout = [top, h("div", { class: "artifact" }, viewer.element, threads.element)];
  const draw = keyed(top, () => id, (/** @type {Published} */ a) => drawHeading(page, url, a), (a) => [a.editable, a.newest.number]);
  await page.live((event) => event.artifact === id && event.type !== "published.traced", async () => {
    /** @type {Discussion | undefined} */
    const now = await get(`${url}/threads`, { signal }).catch((error) => {
      if (!(error instanceof Problem && error.status === 404)) throw error;
    });
    if (!now) return fill(page.root, empty("search", "There is no such artifact", "It may have been removed.", h("a", { href: "#/artifacts" }, "See all artifacts")));
    page.title(now.artifact.name);
    draw([now.artifact]);
    threads.show(now.threads);
    if (!top.isConnected) fill(page.root, layout);
    await viewer.show(now.artifact);
  });
}

/** @param {Page} page @param {string} url @param {Published} a */
function drawHeading(page, url, a) {
  async function remove() {
    if (!await confirm(`Remove ${a.name}?`, h("p", null, "All its versions and comments go with it, for good."), "Remove", "danger")) return;
    await request("DELETE", url);
    location.hash = "#/artifacts";
  }
  return heading(h("span", { class: "row" }, a.name, !a.editable && badge("read-only for agents")), ["Its id is ", h("code", null, a.id)],
    page.admin && h("button", { type: "button", class: "button switch", role: "switch", "aria-checked": a.editable,
      onclick: () => request("PATCH", url, { json: { editable: !a.editable } }).catch(report) }, "Agents may edit"),
    page.admin && publishButton("New version", a), page.admin && button("Remove", remove, { kind: "danger" }));
}

/** Follows the newest version, until the user picks another. @param {Page} page @param {string} url */
function drawViewer(page, url) {
  /** @type {Version[]} */
  let versions = [];
  let name = "", picked = Number(page.query.get("version")) || 0, view = page.query.get("view") === "changes" ? "changes" : "page", drawn = "";
  const current = () => versions.find((v) => v.number === picked) ?? versions[versions.length - 1];
  const fileOf = (/** @type {Version} */ v) => ({ name, size: v.size, type: v.media_type, url: `${url}/content?version=${v.number}` });
  const bar = h("div", { class: "row" }), about = h("p", { class: "muted" }), body = h("div", { class: "stack preview" }, loading());

  const load = latest(page.signal, async (signal) => {
    const v = current(), file = fileOf(v);
    const patch = view === "changes" && await (await request("GET", `${url}/diff`, { query: { to: v.number }, signal })).text();
    const content = patch !== false ? drawPatch(parse(patch)) : formOf(file) ? await preview(file, signal) : h("div", { class: "card" }, empty("file", "This kind of file has no preview", "Download it to look at it."));
    if (!signal.aborted) fill(body, content);
  }, (error) => fill(body, failure(error, () => load())));

  function refresh() {
    const v = current(), wanted = `${v.number} ${view}`;
    page.remember({ version: picked ? String(picked) : "", view: view === "changes" ? view : "" });
    if (wanted !== drawn) load();
    drawn = wanted;
    fill(about, `By ${v.author.name}${v.author.agent ? " (agent)" : ""}, `, ago(v.created_at), ` · ${size(v.size)}`, v.note && ` · ${v.note}`);
  }

  function drawBar() {
    const choice = h("select", { "aria-label": "Version", onchange: () => {
      picked = choice.selectedIndex && Number(choice.value);
      refresh();
    } }, versions.toReversed().map((v, i) => h("option", { value: v.number, selected: v === current() }, `Version ${v.number}${i ? "" : " (newest)"}`)));
    fill(bar, choice, segmented("View", [["page", "Preview"], ["changes", "Changes"]], view, (value) => {
      view = value;
      refresh();
    }), h("span", { class: "grow" }), button("", () => download(fileOf(current())), { icon: "download", title: "Download this version" }));
    refresh();
  }

  return {
    element: h("section", { class: "stack version", "aria-label": "Version" }, bar, about, body),
    /** @param {Published} a */
    async show(a) {
      if (versions.length >= a.newest.number) return;
      [name, versions] = [a.name, await list(`${url}/versions`, { signal: page.signal })];
      drawBar();
    },
    /** Shows what a version changed. @param {number} version */
    compare(version) {
      [picked, view] = [version === versions.length ? 0 : version, "changes"];
      drawBar();
      bar.scrollIntoView({ block: "nearest" });
    },
  };
}
