// What a session has changed, and applying exactly that.
import { get, path, post, Problem, request } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { download } from "../../lib/files.js";
import { count, size } from "../../lib/format.js";
import { exactPath } from "../../lib/text.js";
import { button, confirm, empty, explain, notice, toast } from "../../lib/widgets.js";
import { drawPatch, parse } from "../../lib/patch.js";

/** @import { Change, Session } from "../../lib/types.js" */

const mostRead = 4 << 20, mostFiles = 1000;

/** @param {string[]} paths */
const pathList = (paths) => h("pre", { class: "code" }, paths.map(exactPath).join("\n"));

/** @param {import("../../lib/router.js").Page} page @param {HTMLElement} body @param {Session} session */
export async function showChanges(page, body, { id, workspace, mode }) {
  const { signal } = page, url = path`/v1/sessions/${id}`, outcome = h("div", { class: "contents" }), review = h("div", { class: "stack" });
  if (mode === "write-through") {
    fill(body, h("div", { class: "card" }, empty("diff", "There is nothing to apply", "This session writes straight to its folder on the host.")));
    return;
  }
  /** The diff that is on the page. It is never replaced under its reader. @type {{tag: string, empty: boolean} | undefined} */
  let shown;
  const outdated = notice("warn", "The workspace has changed since this diff was made.", button("Show the new diff", () => load(true), { small: true }));
  // The diff's tag does not cover these, so this follows the session at once.
  const committed = notice("plain", "The session also has commits, branches or stashes. A diff leaves them out, and applying writes them too.");

  /** @param {boolean} replace */
  async function load(replace) {
    const [response, { changed: commits }] = await Promise.all([
      request("GET", `${url}/diff`, { signal, headers: { Range: `bytes=0-${mostRead - 1}` } }), /** @type {Promise<{changed: boolean}>} */ (get(`${url}/repository`, { signal }))]);
    const tag = response.headers.get("ETag") ?? "", files = parse(await response.text());
    committed.hidden = !commits;
    outdated.hidden = replace || !shown || shown.empty || shown.tag === tag;
    if (!outdated.hidden || (!replace && shown?.tag === tag && !shown.empty)) return;
    shown = { tag, empty: !files.length };
    const bytes = Number(response.headers.get("Content-Range")?.split("/")[1] ?? 0), cut = bytes > mostRead || files.length > mostFiles;
    fill(review, !files.length && !commits ? h("div", { class: "card" }, empty("diff", "No changes", "What the agent writes in its workspace shows here. The host's folder changes only when you apply it.")) : [
      h("div", { class: "row" }, h("h2", { class: "grow" }, `${cut ? "At least " : ""}${count(files.length, "file")} changed`),
        button("Patch", () => download({ name: "changes.patch", size: bytes, type: "", url: `${url}/diff` }), { icon: "download", title: "Download the patch" }),
        page.admin && workspace && button("Apply to the host", () => apply(tag, []), { kind: "primary", icon: "check" })),
      committed,
      cut && notice("warn", `The patch has ${size(bytes)}, and only its start is shown. Download it to review the rest.`),
      ...drawPatch(files.slice(0, mostFiles)),
    ]);
    if (!review.isConnected) fill(body, outcome, outdated, review);
  }

  /** @param {string} reviewed @param {string[]} include */
  async function apply(reviewed, include) {
    const content = [h("p", null, "This writes to ", h("code", null, exactPath(workspace ?? "")), ". The session's processes end first, so that the files are written as this page shows them."),
      !committed.hidden && h("p", null, "Its commits, branches and stashes are written too."),
      include.length > 0 && pathList(include)];
    if (!(await confirm(include.length ? "Apply files that can run on the host?" : "Apply these changes?", content, "Apply", include.length ? "danger" : "primary"))) return;
    fill(outcome);
    try {
      const { changes, held } = /** @type {{changes: Change[], held?: string[]}} */ (await post(`${url}/apply`, { reviewed, include }));
      toast(`Applied ${count(changes.length, "change")}.`);
      await load(true);
      const tag = shown?.tag ?? "";
      fill(outcome, held && notice("warn", [h("p", null, "These were held back, since the host's own programs could run them:"), pathList(held)], button("Apply these too…", () => apply(tag, held), { small: true })));
    } catch (error) {
      if (!(error instanceof Problem && error.status === 409)) throw error;
      fill(outcome, notice("bad", error.body.paths ? [h("p", null, "Nothing was applied, since these have also changed on the host:"), pathList(error.body.paths)] : explain(error)));
      await load(false);
    }
  }

  await page.live(({ session, type }) => session === id && /^(call\.finished|session\.(applied|rolled_back))/.test(type), () => load(false), 3000);
}
