// Draws a patch as git writes it.
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { icon } from "./icons.js";
import { exact, exactPath } from "./text.js";
import { badge, button } from "./widgets.js";

/** @typedef {{path: string, kind: "added" | "modified" | "deleted", notes: string[], lines: string[]}} FilePatch */

const linesAtOnce = 1000, linesUnfolded = 3000;

/** Undoes git's quoting of a path. @param {string} text */
function unquote(text) {
  const escapes = "a\x07b\bt\tn\nv\vf\fr\r";
  const bytes = [...text.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|[^\\]+/gs)].flatMap(([plain, octal, letter]) =>
    (octal ? [parseInt(octal, 8)] : [...new TextEncoder().encode(letter ? (/[a-z]/.test(letter) ? escapes[escapes.indexOf(letter) + 1] : letter) : plain)]));
  return new TextDecoder().decode(new Uint8Array(bytes));
}

/** @param {string} patch @returns {FilePatch[]} */
export function parse(patch) {
  // Only a line feed ends a line here, and every line of a file's text has a sign in front.
  return `\n${patch}`.split("\ndiff --git ").slice(1).map((section) => {
    const [names, ...rest] = section.replace(/\n$/, "").split("\n"), second = names.slice((names.length + 1) / 2);
    const start = rest.findIndex((line) => line.startsWith("@@") || line === "GIT binary patch"), head = start < 0 ? rest : rest.slice(0, start);
    const binary = rest[start] === "GIT binary patch", has = (/** @type {RegExp} */ pattern) => head.some((line) => pattern.test(line));
    return {
      path: (second.startsWith('"') ? unquote(second) : second).slice("b/".length),
      kind: has(/^new file/) ? "added" : has(/^deleted file/) ? "deleted" : "modified",
      notes: [binary && "binary", has(/ 120000$/) && "symbolic link", has(/^new (file )?mode 100755/) && "executable", has(/^new mode 100644/) && "no longer executable"].filter((note) => note !== false),
      lines: start < 0 || binary ? [] : rest.slice(start),
    };
  });
}

/** @param {FilePatch[]} files */
export function drawPatch(files) {
  let lines = 0;
  return files.map((file) => drawFile(file, (lines += file.lines.length + 10) <= linesUnfolded));
}

/** @param {FilePatch} file @param {boolean} open */
function drawFile({ path, kind, notes, lines }, open) {
  const signed = (/** @type {string} */ sign) => lines.filter((line) => line.startsWith(sign)).length;
  const rows = h("div", { class: "patch-lines" }), more = button("Show more", extend, { small: true });
  let done = 0, before = 0, after = 0;

  function extend() {
    for (const line of lines.slice(done, (done += linesAtOnce))) {
      const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line), sign = line[0], text = exact(line.slice(1).replace(/\r$/, "␍"));
      if (hunk) [before, after] = [+hunk[1], +hunk[2]];
      rows.append(hunk || sign === "\\" ? h("div", { class: "hunk" }, exact(line))
        : h(sign === "+" ? "ins" : sign === "-" ? "del" : "div", { "data-before": sign === "+" ? "" : before++, "data-after": sign === "-" ? "" : after++ }, h("span", null, text)));
    }
    more.hidden = done >= lines.length;
    more.textContent = `Show more (${count(Math.max(lines.length - done, 0), "line")} left)`;
  }

  const details = h("details", { class: "card patch", open },
    h("summary", null, icon("chevron"), h("code", { class: "grow" }, exactPath(path)), notes.map((note) => badge(note, "warn")),
      kind !== "modified" && badge(kind, kind === "added" ? "good" : "bad"),
      lines.length > 0 && h("span", { class: "patch-counts" }, h("span", { class: "good" }, `+${number(signed("+"))}`), h("span", { class: "bad" }, `−${number(signed("-"))}`))),
    lines.length ? [rows, more] : h("p", { class: "muted" }, "There is no text to show."));
  details.addEventListener("toggle", () => done || extend());
  if (open) extend();
  return details;
}
