import { html, refresh } from "../dom.js";
import { count, none } from "../format.js";
import { reportCard } from "../report-card.js";
import { Table } from "../table.js";
import { code, emptyState, figure, heading, pill } from "../widgets.js";

// An instance is named only on the first of its rows.
const markRepeats = duties => duties.map((d, i) => ({ ...d, repeats: d.application === duties[i - 1]?.application && d.instance === duties[i - 1].instance }));

export function clusterView(signal) {
  const table = new Table("Instances", [
    { title: "Application", cell: d => d.repeats ? null : html("b", {}, d.application) },
    { title: "Instance", class: "wide", cell: d => d.repeats ? null : d.instance || none },
    { title: "Script", cell: d => d.repeats ? null : html("code", {}, d.script || none) },
    { title: "Group", cell: d => d.group || none },
    { title: "Role", cell: d => pill({ active: "good", standby: "plain" }[d.role] ?? "warn", d.role) },
    { title: "Work", cell: d => d.work || none },
    { title: "Partitions", cell: d => d.partitions || none },
    { title: "Lag (messages)", class: "number", cell: d => d.lag === "" ? none : count(d.lag) },
  ]);
  const summary = html("dl", { class: "card figures", hidden: true });
  function summarise(duties) {
    const distinct = values => count(new Set(values.filter(Boolean)).size);
    summary.hidden = duties.length === 0;
    refresh(summary,
      figure("Applications", distinct(duties.map(d => d.application))),
      figure("Instances", distinct(duties.map(d => d.instance))),
      figure("Active instances", distinct(duties.filter(d => d.role === "active").map(d => d.instance))));
  }
  const empty = emptyState("cluster", "No application is running", "Instances that read a Kafka topic under one durable name share its partitions and stand in for each other.",
    code("CREATE STREAM payments FROM 'kafka://localhost:9092/payments'\n  WITH (durable = 'kpi');"));
  return [
    heading("Cluster", "The instances of each application that this server's streams belong to."),
    summary,
    reportCard({ statement: "SHOW CLUSTER", table, empty, signal, every: 5000, prepare: markRepeats, onRecords: summarise }).element,
  ];
}
