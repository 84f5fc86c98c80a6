import { keyName, leave, post } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { explain, notice } from "./lib/widgets.js";

/** Trades a link's code or a token for a key. The browser keeps only that. @param {{code?: string, token?: string}} credentials */
export async function signIn(credentials) {
  /** @type {{key: string}} */
  const { key } = await post("/console/sign-in", credentials);
  localStorage.setItem(keyName, key);
}

export async function signOut() {
  await post("/console/sign-out").finally(leave);
}

/** @param {string} why */
export function showSignIn(why) {
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "off", spellcheck: "false", placeholder: "cordon_…" });
  const message = h("div", { class: "contents" }, why && notice("warn", explain(why)));
  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    signIn({ token: token.value }).then(() => location.reload(), (error) => {
      fill(message, notice("bad", explain(error)));
      token.select();
    });
  }
  document.title = "Sign in · Cordon";
  fill(document.body, h("main", { class: "alone" }, h("form", { class: "card padded stack sign-in", onsubmit: submit },
    h("img", { src: "logo.svg", alt: "", width: 40, height: 40 }),
    h("h1", null, "Sign in to Cordon"),
    message,
    h("label", { class: "field" }, "A commenter's, a viewer's or an admin's token", token),
    h("button", { class: "button primary" }, "Sign in"),
    h("p", { class: "muted" }, "Or open the link that ", h("code", null, "cordon serve"), " printed. ", h("code", null, "cordon console"), " prints a new one."))));
  token.focus();
}
