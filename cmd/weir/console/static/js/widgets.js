// The small parts that views share. A tone is good, warn, bad, info or plain.
import { html } from "./dom.js";
import { icon } from "./icons.js";
import { highlight } from "./editor/highlight.js";

export const pill = (tone, text) => html("span", { class: `pill ${tone}` }, text);
export const notice = (tone, ...content) => html("p", { class: `notice ${tone}` }, content);
export const code = script => html("pre", { tabindex: 0 }, highlight(script));

// rawText shows a message's text, and lets a short one wrap after its commas.
export const rawText = text => html("code", {}, text.length > 2000 ? text : text.split(/(?<=,)/).map(part => [part, html("wbr")]));

export const heading = (title, about, ...controls) => html("div", { class: "heading" },
  html("div", {}, html("h1", { tabindex: -1 }, title), about && html("p", {}, about)), html("div", { class: "row" }, controls));

export const card = (title, ...content) => html("section", { class: "card" },
  title && html("header", {}, typeof title === "string" ? html("h2", {}, title) : title), content);

export const emptyState = (symbol, title, text, ...more) =>
  html("div", { class: "empty" }, icon(symbol), html("h2", {}, title), html("p", {}, text), more);

export const figure = (label, value, tone) => html("div", { class: tone }, html("dt", {}, label), html("dd", {}, value));

export function toast(tone, text) {
  const message = notice(tone, text);
  document.getElementById("toasts").append(message);
  setTimeout(() => message.remove(), tone === "bad" ? 10000 : 4000);
}

// action is a button that ignores clicks while its work runs, and reports a failure.
export function action(label, work, attributes = {}) {
  let busy = false;
  const click = async () => {
    if (busy) return;
    busy = true;
    button.style.opacity = 0.55;
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") toast("bad", error.message);
    }
    busy = false;
    button.removeAttribute("style");
  };
  const button = html("button", { ...attributes, click }, label);
  return button;
}

// confirmed asks before something that cannot be undone.
export function confirmed(question, consequence, verb) {
  return new Promise(resolve => {
    const close = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const dialog = html("dialog", { close, "aria-label": question }, html("h2", {}, question), html("p", {}, consequence),
      html("div", { class: "row" },
        html("button", { autofocus: true, click: () => dialog.close() }, "Cancel"),
        html("button", { class: "primary danger", click: () => dialog.close("yes") }, verb)));
    document.body.append(dialog);
    dialog.showModal();
  });
}
