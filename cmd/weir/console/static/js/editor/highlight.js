import { html } from "../dom.js";

const keywords = new Set(await (await fetch("keywords.json")).json());

const tokens = new RegExp([
  /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))/,
  /(?<string>'[^']*'?|"[^"]*"?)/,
  /`[^`]*`?/,
  /(?<parameter>\$\{[\p{L}\p{N}_.\-]+\})/u,
  /(?<word>[\p{L}_][\p{L}\p{N}\p{M}_]*)/u,
  /(?<numeral>\d+\.?\d*(?:[eE][+\-]?\d+)?)/,
].map(pattern => pattern.source).join("|"), "gu");

// Colouring a longer script at every key would make typing slow.
const longestColoured = 100_000;

function classOf(match, text) {
  const { word, ...others } = match.groups;
  if (!word) return Object.keys(others).find(name => others[name]);
  // Most keywords also serve as names, and one in mixed case, such as dateTime, is likely a name.
  if (keywords.has(word === word.toLowerCase() ? word.toUpperCase() : word)) return "keyword";
  return text[match.index + word.length] === "(" ? "call" : undefined;
}

// highlight returns a script as coloured nodes. A mistake is a range of UTF-16 offsets to underline.
export function highlight(text, mistake) {
  const nodes = [];
  let done = 0;
  const piece = (end, ...classes) => {
    if (end <= done) return;
    const names = classes.filter(Boolean).join(" ");
    nodes.push(names ? html("span", { class: names }, text.slice(done, end)) : text.slice(done, end));
    done = end;
  };
  const copyTo = (end, name) => {
    if (mistake) {
      piece(Math.min(end, mistake.start), name);
      piece(Math.min(end, mistake.end), name, "mistake");
    }
    piece(end, name);
  };
  for (const match of text.length > longestColoured ? [] : text.matchAll(tokens)) {
    const name = classOf(match, text);
    if (!name) continue;
    copyTo(match.index);
    copyTo(match.index + match[0].length, name);
  }
  copyTo(text.length);
  return nodes;
}
