import { arrange, html, refresh } from "./dom.js";

// Table shows a list of records, and on a change touches only the cells that differ.
// A column has a title, a cell(record) that gives its content, and perhaps a class.
export class Table {
  #columns;
  #keyOf;
  #rows = new Map();
  #body = html("tbody");

  constructor(label, columns, { keyOf = (_, i) => i, dense = false } = {}) {
    this.#columns = columns;
    this.#keyOf = keyOf;
    const titles = columns.map(c => html("th", { class: c.class, scope: "col" }, c.title));
    this.element = html("div", { class: dense ? "scroller bounded" : "scroller", tabindex: 0, role: "region", "aria-label": label },
      html("table", { class: dense ? "data dense" : "data" }, html("thead", {}, html("tr", {}, titles)), this.#body));
  }

  show(records) {
    this.#rows = new Map(records.map((record, i) => {
      const key = this.#keyOf(record, i);
      const row = this.#rows.get(key) ?? { element: html("tr", {}, this.#columns.map(c => html("td", { class: c.class, "data-title": typeof c.title === "string" && c.title }))) };
      if (row.record !== record) this.#columns.forEach((c, n) => refresh(row.element.cells[n], c.cell(record)));
      row.record = record;
      return [key, row];
    }));
    arrange(this.#body, [...this.#rows.values()].map(row => row.element));
    return this;
  }
}
