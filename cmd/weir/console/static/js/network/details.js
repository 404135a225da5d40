import { html } from "../dom.js";
import { count, rate } from "../format.js";
import { lagText, queryActions, statePill, stateText } from "../query-parts.js";
import { link } from "../routes.js";
import { code, notice } from "../widgets.js";

// detailsOf returns the content of the panel beside the diagram.
export function detailsOf(node, status) {
  const { query } = node, stream = node.kind === "source" && status.streams.find(s => s.name === node.label);
  const facts = [
    ["Kind", node.kind],
    query && ["State", statePill(query)],
    ["Rate", rate(node.rate)],
    ["Rows given", count(node.rows)],
    node.lag_seconds != null && ["Lag", lagText(node.lag_seconds)],
    node.state_bytes > 0 && ["State size", stateText(node.state_bytes)],
    node.queries.length > 0 && [node.queries.length === 1 ? "Query" : "Queries", node.queries.map((name, i) => [i > 0 && ", ", html("a", { href: link("queries", name) }, name)])],
  ];
  const columns = (query ?? stream)?.columns ?? [];
  const list = (kind, pairs) => html("dl", { class: kind }, pairs.map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]));
  return [
    query?.error && notice("bad", query.error),
    node.detail && node.detail !== query?.error && html("p", { class: "muted" }, node.detail),
    query && html("div", { class: "row" }, location.hash !== link("network", query.name) && html("a", { class: "button", href: link("network", query.name) }, "Focus"), queryActions(query)),
    list("facts", facts.filter(Boolean)),
    columns.length > 0 && list("facts columns", columns.map(c => [c.name, c.type])),
    query && code(query.statement),
  ];
}
