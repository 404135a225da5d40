import { records } from "../api.js";
import { html } from "../dom.js";
import { count, moment, plural } from "../format.js";
import { reportCard } from "../report-card.js";
import { Table } from "../table.js";
import { action, confirmed, emptyState, heading, rawText, toast } from "../widgets.js";

export function faultsView(signal) {
  async function settle(statement) {
    const outcomes = await records(statement), failed = outcomes.filter(o => o.error);
    if (outcomes.length === 1) toast(failed.length ? "bad" : "good", [`Fault ${outcomes[0].fault}`, outcomes[0].outcome, outcomes[0].error].filter(Boolean).join(": "));
    else toast(failed.length ? "bad" : "good", `Retried ${plural(outcomes.length, "fault")}; ${count(failed.length)} failed again.`);
    await list.reload();
  }
  async function abort(number) {
    if (await confirmed(`Abort fault ${number}?`, "Its row is dropped and never delivered. The rows held behind it go on.", "Abort")) await settle(`ABORT FAULT ${number}`);
  }
  const table = new Table("Faults", [
    { title: "Fault", class: "tight", cell: f => html("b", {}, f.fault) },
    { title: "Destination and last error", class: "wide", cell: f => [f.address, html("small", { class: "bad" }, f.error)] },
    { title: "Row", class: "wide", cell: f => [rawText(f.body), f.key && html("small", {}, "key ", f.key)] },
    { title: "Last tried (UTC)", class: "tight", cell: f => [moment(f.last), html("small", {}, `${plural(Number(f.attempts), "attempt")}, ${f.state}`)] },
    { title: "Held", class: "number", cell: f => count(f.held) },
    { title: "", class: "actions", cell: ({ fault }) => [
      action("Retry", () => settle(`RETRY FAULT ${fault}`), { "aria-label": `Retry fault ${fault}` }),
      action("Abort", () => abort(fault), { "aria-label": `Abort fault ${fault}`, class: "danger" }),
    ] },
  ], { keyOf: f => f.fault });
  const retryAll = action("Retry all", () => settle("RETRY ALL FAULTS"), { hidden: true });
  const list = reportCard({
    statement: "SHOW FAULTS", table, signal, onRecords: all => retryAll.hidden = all.length === 0,
    empty: emptyState("faults", "No faults", "When a webhook's retries run out, the row waits here until you retry or abort it. Only the later rows of its own key wait with it."),
  });
  return [heading("Faults", "Deliveries whose retries have run out. Each holds back the later rows of its key.", retryAll), list.element];
}
