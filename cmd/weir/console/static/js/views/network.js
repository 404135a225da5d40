import { html, refresh, setText } from "../dom.js";
import { bytes, count, rate } from "../format.js";
import { icon } from "../icons.js";
import { detailsOf } from "../network/details.js";
import { Diagram } from "../network/diagram.js";
import { graphOf } from "../network/graph.js";
import { lagText, lagTone } from "../query-parts.js";
import { link } from "../routes.js";
import { watchStatus } from "../status.js";
import { card, emptyState, figure, heading } from "../widgets.js";

// A larger network starts with each query as one node.
const mostDetailed = 16;

const sum = numbers => numbers.reduce((total, n) => total + (n ?? 0), 0);

function summaryOf({ queries, nodes, bad_rows: badRows, faults }) {
  const inState = state => queries.filter(q => q.state === state).length;
  const alarm = (label, n, tone) => figure(label, count(n), n > 0 ? tone : null);
  const lags = queries.filter(q => q.state === "running" && q.lag_seconds != null).map(q => q.lag_seconds), lag = lags.length ? Math.max(...lags) : null;
  // What an INSERT adds to a stream has been counted where it came in.
  const rates = new Map(nodes.map(n => [n.id, n.rate])), fromOutside = n => Math.max(n.rate - sum(n.inputs.map(id => rates.get(id))), 0);
  return [
    figure("Running", count(inState("running"))), alarm("Paused", inState("paused"), "warn"), alarm("Failed", inState("failed"), "bad"),
    figure("Events in", rate(sum(nodes.filter(n => n.kind === "source").map(fromOutside)))),
    figure("Longest lag", lagText(lag), lagTone(lag)), figure("State size", bytes(sum(queries.map(q => q.state_bytes)))),
    alarm("Bad rows", badRows, "warn"), alarm("Faults", faults, "bad"),
  ];
}

export function networkView(signal, focus) {
  let status, selected, operators;
  const diagram = new Diagram(select, signal), { viewport } = diagram;
  const summary = html("dl", { class: "card figures" }), title = html("h2"), details = html("div", { class: "stack padded" });
  const tool = (label, content, click) => html("button", { "aria-label": label, title: label, click }, content);
  const panel = html("aside", { class: "details", "aria-label": "Details" }, html("header", {}, title, tool("Close", icon("close"), () => select(null))), details);
  const chooser = html("select", { "aria-label": "Query to focus on", change: () => location.hash = link("network", chooser.value) });
  const levels = [["Queries", false], ["Operators", true]].map(([label, wanted]) => html("button", { click: () => {
    operators = wanted;
    draw();
    viewport.home();
  } }, label));
  const board = html("section", { class: "card board", keydown: event => event.key === "Escape" && select(null) },
    html("div", { class: "canvas" }, diagram.element,
      html("div", { class: "key" }, ["source", "operator", "query", "destination"].map(kind => html("span", { class: `dot ${kind}` }, kind))),
      html("div", { class: "zoom segments" },
        tool("Zoom out", icon("minus"), () => viewport.zoom(0.8)), tool("Zoom in", icon("plus"), () => viewport.zoom(1.25)), tool("Show it all", "Fit", () => viewport.fit()))),
    panel);
  const controls = html("div", { class: "row" }, chooser, html("div", { class: "segments", role: "group", "aria-label": "Level of detail" }, levels));
  const empty = card(null, focus
    ? emptyState("network", "There is no such query", "It may have been dropped.", html("a", { class: "button", href: link("network") }, "The whole network"))
    : emptyState("network", "Nothing flows yet", "Start a query, and its sources, operators and destinations appear here with their rates. The editor's examples need nothing installed.",
      html("a", { class: "button primary", href: link("editor") }, "Open the editor")));

  function select(id) {
    selected = id === selected ? null : id;
    draw();
  }

  function draw() {
    const showsOperators = operators ?? (Boolean(focus) || status.nodes.length <= mostDetailed);
    const nodes = graphOf(status, { focus, operators: showsOperators }), node = nodes.find(n => n.id === selected);
    board.hidden = summary.hidden = controls.hidden = nodes.length === 0;
    empty.hidden = nodes.length > 0;
    panel.hidden = !node;
    levels.forEach((button, i) => button.ariaPressed = String(Boolean(i) === showsOperators));
    refresh(summary, summaryOf(status));
    refresh(chooser, html("option", { value: "" }, "All queries"), status.queries.map(({ name }) => html("option", { value: name, selected: name === focus }, name)));
    diagram.show(nodes, selected);
    if (!node) return;
    setText(title, node.label);
    refresh(details, detailsOf(node, status));
  }

  board.hidden = summary.hidden = controls.hidden = empty.hidden = true;
  watchStatus(latest => {
    status = latest;
    draw();
  }, signal);
  return [heading("Event network", "Rows flow from sources through operators to destinations. Click a node for its details.", controls), summary, board, empty];
}
