import { recordsOf } from "../api.js";
import { html } from "../dom.js";
import { plural } from "../format.js";
import { followed } from "../live/follow.js";
import { Result } from "../live/result.js";
import { link } from "../routes.js";
import { reloadStatus } from "../status.js";
import { Table } from "../table.js";
import { card, notice } from "../widgets.js";

// A browser opens only six connections to a server, for all its tabs, and each followed query takes one.
const mostFollowed = 2;
const mostBadRows = 5;

function reportOf(report) {
  if (!report.columns?.length) return card(null, html("pre", { tabindex: 0 }, report.text));
  const columns = report.columns.map(name => ({ title: name, class: report.numbers?.includes(name) ? "number" : null, cell: record => record[name] }));
  return card(null, new Table("Report", columns, { dense: true }).show(recordsOf(report)).element, !report.rows?.length && html("p", { class: "padded muted" }, "No rows."));
}

// Answer shows the frames that one run of a script gives.
export class Answer {
  #output;
  #signal;
  #results = new Map();
  #badRows = 0;

  constructor(output, signal) {
    this.#output = output;
    this.#signal = signal;
  }

  show({ started, shapes, rows, query, report, notice: text, bad_row: bad, end }) {
    if (started?.length) this.#showStarted(started);
    for (const shape of shapes ?? []) {
      const result = new Result(shape.query, this.#signal);
      this.#results.set(shape.query, result);
      this.#output.append(result.element);
      result.tell("good", "live");
      result.start(shape);
    }
    if (rows) this.#results.get(query).add(rows);
    if (report) this.#output.append(reportOf(report));
    if (text) this.#output.append(notice("info", text));
    if (bad && this.#badRows++ < mostBadRows) this.#output.append(notice("warn", `Bad row in ${bad.source || bad.query}, ${bad.position}: ${bad.reason}`));
    if (end?.bad_rows) this.#output.append(notice("warn", `Done, with ${plural(end.bad_rows, "bad row")}.`));
    if (end) this.close("plain", "ended");
  }

  close(tone, state) {
    for (const result of this.#results.values()) result.tell(tone, state);
  }

  #showStarted(names) {
    const anchor = name => html("a", { href: link("queries", name) }, name);
    reloadStatus();
    if (names.length > mostFollowed) this.#output.append(notice("good", "Started ", names.map((name, i) => [i > 0 && ", ", anchor(name)]), "."));
    else this.#output.append(...names.map(name => followed(name, anchor(name), this.#signal)));
  }
}
