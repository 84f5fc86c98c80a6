// What stands around every page.
import { list } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { coalesce, follow, listen } from "./lib/events.js";
import { icon } from "./lib/icons.js";
import { bind, showKeys } from "./lib/keys.js";
import { route } from "./lib/router.js";
import { button, notice } from "./lib/widgets.js";
import { askToNotify, mayAsk, notify } from "./notify.js";
import { sections as allSections } from "./sections.js";
import { signOut } from "./signin.js";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("cordon.theme") ?? "";
}

/** Back at the system's theme, the console follows the system again. */
function switchTheme() {
  if (localStorage.getItem("cordon.theme")) localStorage.removeItem("cordon.theme");
  else localStorage.setItem("cordon.theme", matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}

/** @param {import("./lib/types.js").Info} info */
export function showShell(info) {
  const commenter = info.role === "commenter", sections = allSections.filter((s) => !commenter || s.name === "artifacts");
  const pending = h("span", { class: "count", title: "Waiting for an answer" });
  const links = sections.map((s) => h("a", { href: `#/${s.name}` }, icon(s.icon), h("span", null, s.label), s.name === "approvals" && pending));
  const main = h("main", { tabindex: -1 });
  const offline = h("div", { class: "offline", hidden: true }, notice("warn", "The server does not answer, so this page may be out of date. Reconnecting…"));
  fill(document.body,
    h("button", { class: "button skip", onclick: () => main.focus() }, "Skip to the page"),
    h("aside", { class: "side" },
      h("a", { class: "brand", href: "#/", title: `Cordon ${info.version}` }, h("img", { src: "logo.svg", alt: "", width: 26, height: 26 }), "Cordon"),
      h("nav", { "aria-label": "Pages" }, links),
      h("div", { class: "account" },
        h("div", { class: "who" }, h("strong", null, info.name), h("span", null, { admin: "Admin", viewer: "Viewer, read-only", commenter: "Commenter" }[info.role])),
        h("div", { class: "tools" },
          button("", switchTheme, { kind: "quiet", icon: "theme", title: "Switch between light and dark" }),
          !commenter && mayAsk() && button("", askToNotify, { kind: "quiet", icon: "bell", title: "Notify me of messages that I did not ask for" }),
          button("", showKeys, { kind: "quiet", icon: "keyboard", title: "Keyboard shortcuts (?)" }),
          button("", signOut, { kind: "quiet", icon: "leave", title: "Sign out" })))),
    main, offline);

  bind("?", "Show the shortcuts", showKeys);
  for (const s of sections) bind(`g ${s.key}`, `Go to ${s.label}`, () => (location.hash = `#/${s.name}`));

  // The banner tells of a failure.
  const countPending = coalesce(async () => commenter || fill(pending, (await list("/v1/approvals", { query: { state: "pending" } })).length || ""), () => {});
  listen(({ type }) => {
    offline.hidden = type !== "disconnected";
    if (type === "connected" || type.startsWith("approval.") || type === "session.removed") void countPending();
  });
  void countPending();
  listen((event) => event.type === "message.proactive" && notify(event.session ?? ""));
  follow();
  route(main, sections, info, (current) => links.forEach((link, i) => (link.ariaCurrent = sections[i] === current ? "page" : null)));
}
