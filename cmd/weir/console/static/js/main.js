// The frame around the views: navigation, badges and the state of the connection.
import { signOut } from "./api.js";
import { html, setChildren, setText } from "./dom.js";
import { brief } from "./format.js";
import { icon } from "./icons.js";
import { currentRoute, link } from "./routes.js";
import { onLost, pollStatus, watchStatus } from "./status.js";
import { badRowsView } from "./views/bad-rows.js";
import { clusterView } from "./views/cluster.js";
import { editorView } from "./views/editor.js";
import { faultsView } from "./views/faults.js";
import { networkView } from "./views/network.js";
import { queriesView } from "./views/queries.js";
import { subscriptionsView } from "./views/subscriptions.js";
import { toast } from "./widgets.js";

// A view's open(signal, name) returns its content, which stays live until the signal.
const views = [
  { path: "network", title: "Network", open: networkView },
  { path: "editor", title: "Editor", open: editorView },
  { path: "queries", title: "Queries", open: queriesView, tone: "bad", alarms: status => status.queries.filter(q => q.state === "failed").length },
  { path: "bad-rows", title: "Bad rows", open: badRowsView, tone: "warn", alarms: status => status.bad_rows },
  { path: "subscriptions", title: "Subscriptions", open: subscriptionsView },
  { path: "faults", title: "Faults", open: faultsView, tone: "bad", alarms: status => status.faults },
  { path: "cluster", title: "Cluster", open: clusterView },
];

const main = document.querySelector("main");
let leaving;

function navigate() {
  const route = currentRoute(), view = views.find(v => v.path === route.view) ?? views[0];
  leaving?.abort();
  document.querySelector("dialog")?.close();
  leaving = new AbortController();
  for (const other of views) other.anchor.ariaCurrent = other === view ? "page" : null;
  document.title = [route.name, view.title, "weir"].filter(Boolean).join(" · ");
  setChildren(main, view.open(leaving.signal, route.name));
  main.scrollTop = 0;
  main.querySelector("h1").focus();
}

function showConnection(connected) {
  const state = document.getElementById("connection");
  state.className = connected ? "dot good" : "dot bad";
  setText(state, connected ? "Connected" : "Offline");
  document.getElementById("outage").hidden = connected;
}

for (const view of views) {
  view.badge = html("span", { class: `pill ${view.tone ?? "plain"}` });
  view.anchor = html("a", { href: link(view.path) }, icon(view.path), view.title, view.badge);
}
setChildren(document.querySelector("nav"), views.map(view => view.anchor));
watchStatus(status => {
  showConnection(true);
  for (const { badge, alarms } of views) setText(badge, alarms?.(status) ? brief(alarms(status)) : "");
});
onLost(() => showConnection(false));
document.getElementById("sign-out").addEventListener("click", () => signOut().then(() => location.reload(), error => toast("bad", error.message)));
addEventListener("hashchange", navigate);
navigate();
pollStatus();
