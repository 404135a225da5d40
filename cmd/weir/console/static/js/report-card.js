import { records, Unreachable } from "./api.js";
import { html, refresh } from "./dom.js";
import { repeat } from "./poll.js";
import { notice } from "./widgets.js";

// reportCard keeps a table filled with the answer to a SHOW statement, or shows the empty state. reload asks again at once.
export function reportCard({ statement, table, empty, signal, every = 2000, prepare = all => all, onRecords = () => {} }) {
  const problem = html("div"), loading = html("p", { class: "padded muted" }, "Loading…");
  table.element.hidden = empty.hidden = true;
  let asked = 0, answered = 0;
  const reload = async () => {
    const turn = ++asked;
    try {
      const all = await records(statement, signal);
      if (turn < answered) return;
      answered = turn;
      table.show(prepare(all));
      table.element.hidden = all.length === 0;
      empty.hidden = all.length > 0;
      refresh(problem);
      onRecords(all);
    } catch (error) {
      if (signal.aborted || error instanceof Unreachable) return;
      refresh(problem, notice("bad", error.message));
    }
    loading.remove();
  };
  repeat(reload, every, signal);
  return { element: html("section", { class: "card" }, problem, loading, table.element, empty), reload };
}
