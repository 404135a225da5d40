import { check, Refused, submit } from "../api.js";
import { html, setChildren } from "../dom.js";
import { Answer } from "../editor/answer.js";
import { Editor } from "../editor/editor.js";
import { examples } from "../editor/examples.js";
import { icon } from "../icons.js";
import { card, heading } from "../widgets.js";

const checkAfter = 350;

// The draft outlives a change of view. It is not stored, since a script may hold a secret.
let draft = examples[0].script;

export function editorView(signal) {
  const verdict = html("div", { id: "verdict", class: "verdict", role: "status" });
  const output = html("div", { class: "stack", id: "output" });
  let timer, checking, running, stopping;

  const editor = new Editor(draft, () => {
    draft = editor.text;
    forgetCheck();
    timer = setTimeout(checkDraft, checkAfter);
  });

  function forgetCheck() {
    clearTimeout(timer);
    checking?.abort();
  }

  function say(tone, text) {
    editor.mark(null);
    setChildren(verdict, html("span", { class: `dot muted ${tone}` }, text));
  }

  function showProblem(problem) {
    const placed = problem.line > 0;
    editor.mark(placed ? problem : null);
    setChildren(verdict,
      placed && html("button", { class: "bad", click: () => editor.goTo(problem) }, `Line ${problem.line}, column ${problem.column}`),
      html("div", { class: "bad" }, problem.message || problem.error, problem.hint && html("small", {}, problem.hint)));
  }

  async function checkDraft() {
    if (!draft.trim()) return setChildren(verdict);
    const { signal } = checking = new AbortController();
    try {
      await check(draft, signal);
      say("good", "No errors");
    } catch (error) {
      if (error instanceof Refused) showProblem(error.problem);
      else if (!signal.aborted) say("plain", "Not checked: the server does not answer");
    }
  }

  async function run() {
    if (!draft.trim() || runButton.disabled) return;
    forgetCheck();
    running?.abort();
    running = new AbortController();
    stopping = new AbortController();
    const script = draft, shown = AbortSignal.any([signal, running.signal]), answer = new Answer(setChildren(output), shown);
    say("plain", "Applying…");
    runButton.disabled = true;
    stopButton.hidden = false;
    try {
      for await (const frame of submit(script, AbortSignal.any([shown, stopping.signal]))) {
        if (runButton.disabled && script === draft) say("good", "Applied");
        runButton.disabled = false;
        answer.show(frame);
      }
    } catch (error) {
      if (shown.aborted) return;
      if (stopping.signal.aborted) {
        answer.close("plain", "stopped");
        say("plain", "Stopped");
      } else {
        answer.close("bad", "failed");
        showProblem(script === draft && error.problem || { error: error.message });
      }
      stopping.abort();
    }
    runButton.disabled = false;
    stopButton.hidden = true;
  }

  function pick({ target }) {
    editor.replace(examples[target.selectedIndex - 1].script);
    target.selectedIndex = 0;
  }

  const runButton = html("button", { class: "primary", id: "run", click: run }, icon("run"), "Run", html("kbd", {}, "Ctrl Enter"));
  const stopButton = html("button", { hidden: true, click: () => stopping.abort() }, "Stop");
  addEventListener("keydown", event => {
    if (event.key !== "Enter" || !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    run();
  }, { signal });
  signal.addEventListener("abort", forgetCheck);
  checkDraft();
  return [
    heading("Editor", "A named query keeps running in the server. A bare SELECT runs until you stop it or leave.",
      html("select", { "aria-label": "Examples", change: pick }, html("option", { disabled: true, selected: true }, "Examples"), examples.map(e => html("option", {}, e.title))),
      stopButton, runButton),
    card(null, editor.element, verdict),
    output,
  ];
}
