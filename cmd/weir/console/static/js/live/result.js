import { html, setChildren, setText } from "../dom.js";
import { clock, count, plural } from "../format.js";
import { Table } from "../table.js";
import { card, notice, pill } from "../widgets.js";
import { Chart } from "./chart.js";
import { History, mostSeries } from "./history.js";
import { mostShown, RelationRows, StreamRows } from "./rows.js";

const mostCharts = 6;
const mostHeld = 100_000;
const redrawEvery = 250;

const isNumeric = column => /^(BIGINT|DOUBLE|DECIMAL)/.test(column.type);
const isLabel = column => column.type === "VARCHAR" || column.type === "BOOLEAN";

// SELECT * over several sources nests the column a.x as {"a": {"x": ...}}.
function textOf(row, { name, type }) {
  const dot = name.indexOf(".");
  const value = Object.hasOwn(row, name) ? row[name] : row[name.slice(0, dot)]?.[name.slice(dot + 1)];
  return value == null ? null : typeof value === "string" && type !== "JSON" ? value : JSON.stringify(value);
}

const labelBy = columns => values => columns.map(c => values[c.index] ?? "NULL").join(" · ");

// Result shows one query's rows as they come: a chart for each number, and a table.
export class Result {
  #columns = [];
  #isRelation;
  #rows;
  #history;
  #table;
  #charts = [];
  #keys;
  #order;
  #timer;
  #frozen = false;
  #state = html("span", { role: "status" });
  #total = html("span", { class: "muted" });
  #controls = html("div", { class: "row end" });
  #message = html("div");
  #chartArea = html("div", { class: "charts" });
  #tableArea = html("div");
  #waiting = html("p", { class: "waiting", hidden: true }, "No rows yet.");

  constructor(title, signal) {
    this.element = card([html("h2", {}, title), this.#state, this.#total, this.#controls], this.#message, this.#chartArea, this.#tableArea, this.#waiting);
    this.element.classList.add("live");
    signal.addEventListener("abort", () => {
      clearTimeout(this.#timer);
      for (const chart of this.#charts) chart.close();
    });
  }

  tell(tone, state, message) {
    setChildren(this.#state, pill(tone, state));
    setChildren(this.#message, message && notice(tone, message));
  }

  // start begins with a shape. After a reconnection a relation's charts carry on, while a stream's recent rows come again.
  start({ columns, relation = false }) {
    const indexed = columns.map((column, index) => ({ ...column, index }));
    const same = relation === this.#isRelation && JSON.stringify(indexed) === JSON.stringify(this.#columns);
    [this.#columns, this.#isRelation] = [indexed, relation];
    const labels = indexed.filter(isLabel);
    this.#rows = relation ? new RelationRows(labelBy(labels.length ? labels : indexed.slice(0, 1))) : new StreamRows();
    if (same && relation) this.#history.interrupt();
    else if (same) this.#chartBy(this.#keys);
    else {
      this.#order = null;
      this.#makeTable();
      // More labels than two are seldom a key, and would give each row a line of its own.
      const keys = labels.length > 2 ? labels.slice(0, 1) : labels;
      this.#makeControls(keys, labels);
      this.#chartBy(keys);
    }
    this.#draw();
  }

  add(rows) {
    for (const { time, op, row } of rows) {
      const change = { time: Date.parse(time) / 1000, values: this.#columns.map(c => textOf(row, c)), leaves: this.#isRelation && op === "-" };
      this.#rows.apply(change);
      this.#history.apply(change);
    }
    this.#rows.closeStep();
    this.#timer ??= setTimeout(() => this.#draw(), redrawEvery);
    if (this.#isRelation && this.#rows.total > mostHeld) throw new Error(`This relation has over ${count(mostHeld)} rows, too many for a browser. Narrow it with WHERE or LIMIT.`);
  }

  #makeTable() {
    const columns = this.#columns.map(column => ({
      title: this.#isRelation ? html("button", { class: "sorter", click: event => this.#sortBy(column, event.currentTarget.parentNode) }, column.name) : column.name,
      class: isNumeric(column) ? "number" : null,
      cell: row => row.values[column.index] ?? html("span", { class: "null" }, "NULL"),
    }));
    if (!this.#isRelation) columns.unshift({ title: "Time (UTC)", class: "muted stamp", cell: row => clock(row.time) });
    this.#table = new Table("Rows", columns, { keyOf: row => row.key, dense: true });
    setChildren(this.#tableArea, this.#table.element);
  }

  #sortBy(column, header) {
    const descending = header.ariaSort ? header.ariaSort === "ascending" : isNumeric(column);
    for (const other of header.parentNode.cells) other.ariaSort = null;
    header.ariaSort = descending ? "descending" : "ascending";
    const compare = isNumeric(column) ? (a, b) => a - b || a.localeCompare(b) * Math.sign(a) : new Intl.Collator().compare;
    this.#order = ({ values: { [column.index]: a } }, { values: { [column.index]: b } }) =>
      a === null || b === null ? (a === null) - (b === null) : descending ? compare(b, a) : compare(a, b);
    this.#draw();
  }

  #makeControls(usual, labels) {
    const single = this.#columns.filter(c => isLabel(c) || c.type === "BIGINT" && this.#columns.filter(isNumeric).length > 1);
    const choices = [usual, labels, ...single.map(c => [c]), []].map(keys => [keys.length ? `A line per ${keys.map(c => c.name).join(" and ")}` : "One line", keys]);
    const byTitle = new Map(choices);
    const change = event => {
      this.#chartBy(byTitle.get(event.target.value));
      for (const row of this.#rows.all().sort((a, b) => a.time - b.time || a.key - b.key)) this.#history.apply(row);
      this.#draw();
    };
    const click = event => {
      this.#frozen = !this.#frozen;
      setText(event.currentTarget, this.#frozen ? "Unfreeze" : "Freeze");
      this.#draw();
    };
    this.#frozen = false;
    setChildren(this.#controls,
      byTitle.size > 1 && this.#columns.some(isNumeric) && html("select", { "aria-label": "Lines of the charts", change }, [...byTitle.keys()].map(title => html("option", { value: title }, title))),
      html("button", { click, title: "Holds this display still. The query runs on." }, "Freeze"));
  }

  #chartBy(keys) {
    const measures = this.#columns.filter(c => isNumeric(c) && !keys.includes(c)).slice(0, mostCharts);
    for (const chart of this.#charts) chart.close();
    this.#keys = keys;
    this.#history = new History(measures.map(c => c.index), labelBy(keys), this.#isRelation);
    this.#charts = measures.map((column, i) => new Chart(column, i, this.#history, this.#isRelation));
    setChildren(this.#chartArea, this.#charts.map(chart => chart.element));
  }

  #draw() {
    clearTimeout(this.#timer);
    this.#timer = null;
    if (this.#frozen) return;
    const rows = this.#rows.all(), { total } = this.#rows;
    this.#table.show((this.#order ? rows.sort(this.#order) : rows).slice(0, mostShown));
    this.#waiting.hidden = total > 0;
    // Time 0 is that of input without times, whose one step makes no line.
    this.#chartArea.hidden = !(this.#history.times.at(-1) > 0);
    if (!this.#chartArea.hidden) for (const chart of this.#charts) chart.draw();
    setText(this.#total, [
      `${this.#isRelation ? "relation" : "stream"}, ${plural(total, "row")}`,
      total > mostShown && `the ${this.#isRelation ? "first" : "newest"} ${mostShown} shown`,
      this.#history.overflowed && this.#charts.length > 0 && `${mostSeries} of the keys charted`,
    ].filter(Boolean).join(" · "));
  }
}
