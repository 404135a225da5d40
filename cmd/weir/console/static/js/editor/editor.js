import { html, setChildren } from "../dom.js";
import { highlight } from "./highlight.js";

// offsetOf turns a line and a column, counted in characters from 1, into an offset in UTF-16 units.
function offsetOf(text, line, column) {
  const lines = text.split("\n", line);
  const before = [...lines.pop()].slice(0, column - 1).join("");
  return lines.reduce((sum, earlier) => sum + earlier.length + 1, before.length);
}

// Editor is a plain textarea, with its undo and input methods, over a coloured copy. Tab leaves it.
export class Editor {
  #gutter = html("pre", { class: "gutter", "aria-hidden": "true" });
  #coloured = html("pre", { "aria-hidden": "true" });
  #input;

  constructor(text, onChange) {
    this.#input = html("textarea", {
      "aria-label": "Script", "aria-describedby": "verdict", spellcheck: "false", autocapitalize: "off", autocomplete: "off", wrap: "off",
      placeholder: "Write statements here, or pick an example.",
      input: () => {
        this.mark(null);
        onChange();
      },
      keydown: event => this.#keepIndent(event),
      scroll: () => this.#input.scrollTo(0, 0),
    });
    this.#input.value = text;
    this.element = html("div", { class: "editor" }, this.#gutter, html("div", { class: "sheet" }, this.#coloured, this.#input));
    this.mark(null);
  }

  get text() {
    return this.#input.value;
  }

  // replace goes through the browser's editing, so that Undo brings the old text back.
  replace(text) {
    this.#input.focus();
    this.#input.select();
    document.execCommand("insertText", false, text);
    this.#input.setSelectionRange(0, 0);
    this.element.scrollTo(0, 0);
  }

  // mark underlines a problem's place, or with null nothing.
  mark(problem) {
    // The extra space is there to underline where something is missing at the end.
    const text = this.text + " ";
    setChildren(this.#coloured, highlight(text, problem && this.#rangeOf(problem)));
    const numbers = text.split("\n").map((_, i) => `${i + 1}\n`);
    const at = problem?.line ?? 0;
    setChildren(this.#gutter, numbers.slice(0, Math.max(at - 1, 0)).join(""), at > 0 && html("b", {}, numbers[at - 1]), numbers.slice(at).join(""));
    this.#input.ariaInvalid = String(Boolean(problem));
  }

  goTo(problem) {
    const { start, end } = this.#rangeOf(problem);
    this.#input.focus();
    this.#input.setSelectionRange(start, end);
    this.#coloured.querySelector(".mistake")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #rangeOf({ line, column, end_line: endLine = line, end_column: endColumn = column }) {
    const start = offsetOf(this.text, line, column), end = offsetOf(this.text, endLine, endColumn);
    if (end > start) return { start, end };
    // A line break cannot be underlined, so the character before it is.
    if (this.text[start] === "\n" && column > 1) return { start: offsetOf(this.text, line, column - 1), end: start };
    return { start, end: Math.max(start + 1, offsetOf(this.text, line, column + 1)) };
  }

  #keepIndent(event) {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
    const before = this.text.slice(0, this.#input.selectionStart);
    const [indent] = before.slice(before.lastIndexOf("\n") + 1).match(/^[ \t]*/);
    event.preventDefault();
    document.execCommand("insertText", false, "\n" + indent);
  }
}
