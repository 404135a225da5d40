import { html, refresh } from "../dom.js";
import { count, moment, none, plural } from "../format.js";
import { watchStatus } from "../status.js";
import { Table } from "../table.js";
import { card, emptyState, heading, rawText } from "../widgets.js";

export function badRowsView(signal) {
  const table = new Table("Bad rows", [
    { title: "Found (UTC)", class: "tight", cell: row => moment(row.time) },
    { title: "Source", class: "wide", cell: row => [html("b", {}, row.source || none), html("small", {}, row.position)] },
    { title: "Reason", class: "wide", cell: row => [row.reason, row.query && html("small", {}, "in ", row.query)] },
    { title: "Row", class: "wide", cell: row => rawText(row.raw) },
  ], { keyOf: row => row.number });
  const total = html("span", { class: "muted" });
  const list = card([html("h2", {}, "Newest first"), total], table.element);
  const empty = card(null, emptyState("bad-rows", "No bad rows", "A row that cannot be decoded, comes too late or raises an error shows up here with its reason. It never blocks its stream."));
  list.hidden = empty.hidden = true;
  watchStatus(status => {
    const rows = status.latest_bad_rows.toReversed().map((row, i) => ({ ...row, number: status.bad_rows - i }));
    list.hidden = rows.length === 0;
    empty.hidden = rows.length > 0;
    refresh(total, status.bad_rows > rows.length ? `the latest ${count(rows.length)} of ${count(status.bad_rows)}` : plural(rows.length, "row"));
    table.show(rows);
  }, signal);
  return [heading("Bad rows", ["Rows that were set aside. To keep them all, query the stream ", html("code", {}, "errors"), " or give a stream a ", html("code", {}, "dead_letter"), " address."]), list, empty];
}
