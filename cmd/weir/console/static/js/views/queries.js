import { html } from "../dom.js";
import { count, none, rate } from "../format.js";
import { lagText, lagTone, queryActions, statePill, stateText } from "../query-parts.js";
import { link } from "../routes.js";
import { watchStatus } from "../status.js";
import { Table } from "../table.js";
import { card, emptyState, heading } from "../widgets.js";
import { queryView } from "./query.js";

export function queriesView(signal, name) {
  if (name) return queryView(signal, name);
  const toned = (tone, text) => tone ? html("span", { class: `toned ${tone}` }, text) : text;
  const table = new Table("Queries", [
    { title: "Query", class: "wide", cell: q => [
      html("a", { href: link("queries", q.name) }, q.name),
      q.error ? html("small", { class: "bad" }, q.error) : html("small", { class: "excerpt" }, q.statement.slice(0, 300)),
    ] },
    { title: "State", cell: statePill },
    { title: "In", class: "number", cell: q => rate(q.rateIn) },
    { title: "Out", class: "number", cell: q => rate(q.rateOut) },
    { title: "Lag", class: "number", cell: q => toned(lagTone(q.lag_seconds), lagText(q.lag_seconds)) },
    { title: "State size", class: "number", cell: q => stateText(q.state_bytes) },
    { title: "Bad rows", class: "number", cell: q => q.bad_rows ? toned("warn", count(q.bad_rows)) : none },
    { title: "", class: "actions", cell: queryActions },
  ], { keyOf: q => q.name });
  const empty = emptyState("queries", "No queries yet", "A query made with CREATE QUERY or INSERT … SELECT keeps running here after you close this page.",
    html("a", { class: "button primary", href: link("editor") }, "Open the editor"));
  const filter = html("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", input: () => show() });
  let queries = [];
  const show = () => table.show(queries.filter(q => q.name.toLowerCase().includes(filter.value.toLowerCase())));
  empty.hidden = table.element.hidden = filter.hidden = true;
  watchStatus(status => {
    ({ queries } = status);
    empty.hidden = queries.length > 0;
    table.element.hidden = filter.hidden = queries.length === 0;
    show();
  }, signal);
  return [heading("Queries", "Open one for its live rows and charts.", filter), card(null, table.element, empty)];
}
