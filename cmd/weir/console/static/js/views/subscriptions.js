import { html } from "../dom.js";
import { count, moment, none, plural, quoteName } from "../format.js";
import { reportCard } from "../report-card.js";
import { link } from "../routes.js";
import { Table } from "../table.js";
import { code, emptyState, heading, pill, rawText } from "../widgets.js";

const isKafka = subscription => subscription.address.startsWith("kafka:");

// A queue goes by its own name, and a reader without a durable name has none.
const nameOf = ({ name, address }) => name || address.match(/^queue:\/\/(.+)|\/queue\/(.+)/)?.slice(1).find(Boolean);

export function subscriptionsView(signal, name) {
  if (name) return pendingView(signal, name);
  const table = new Table("Subscriptions", [
    { title: "Name", cell: s => nameOf(s) ? html("b", {}, nameOf(s)) : html("span", { class: "muted" }, "not durable") },
    { title: "Address", class: "wide", cell: s => s.address },
    { title: "Selector", class: "wide", cell: s => s.selector ? html("code", {}, s.selector) : none },
    { title: "Active", class: "tight", cell: s => s.active === "" ? none : s.active === "0" ? pill("warn", "no reader") : pill("good", plural(Number(s.active), "reader")) },
    { title: "Pending", class: "number", cell: s => s.pending === "" ? none : count(s.pending) },
    { title: "", class: "actions", cell: s => nameOf(s) && !isKafka(s) ? html("a", { href: link("subscriptions", nameOf(s)) }, "Pending messages") : null },
  ]);
  const empty = emptyState("subscriptions", "No subscriptions", "A stream with a durable name keeps its topic's messages while no query reads them.",
    code("CREATE STREAM orders (id BIGINT, region VARCHAR)\n  FROM 'topic://orders' WITH (durable = 'billing');"));
  return [
    heading("Subscriptions", "Who reads each topic and queue, and how many messages wait for them."),
    reportCard({ statement: "SHOW SUBSCRIPTIONS", table, empty, signal, every: 3000 }).element,
  ];
}

function pendingView(signal, name) {
  const table = new Table("Pending messages", [
    { title: "Published (UTC)", class: "tight", cell: m => [moment(m.time), html("small", {}, m.id)] },
    { title: "Properties", class: "wide", cell: m => m.properties ? rawText(m.properties) : none },
    { title: "Body", class: "wide", cell: m => rawText(m.body) },
  ]);
  const empty = emptyState("subscriptions", "Nothing is pending", "Messages wait here while the subscription's readers are paused, gone or behind.");
  return [
    heading(name, "Its oldest pending messages, up to 1,000. Looking does not consume them.", html("a", { class: "button", href: link("subscriptions") }, "All subscriptions")),
    reportCard({ statement: `SHOW PENDING ${quoteName(name)}`, table, empty, signal, every: 5000 }).element,
  ];
}
