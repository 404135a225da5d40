// The server's status, fetched once a second for all views, with rates added.
import { getStatus } from "./api.js";
import { repeat } from "./poll.js";

const changes = new EventTarget();
// A rate is taken over this many snapshots, so that a result every few seconds does not flicker.
const rateSpan = 10;
const patience = 10_000;
let recent = [];
let latest;

export const stateTones = { running: "good", paused: "warn", failed: "bad", ended: "plain" };

// A count that has fallen belongs to a query that has started again.
function rateOf(countIn, snapshot) {
  const first = recent.findLastIndex(old => !(countIn(old) <= countIn(snapshot))) + 1, base = recent[first];
  return base && snapshot.time > base.time ? (countIn(snapshot) - countIn(base)) / (snapshot.time - base.time) : 0;
}

function withRates(status) {
  const { nodes, queries } = status;
  const snapshot = { time: Date.parse(status.now) / 1000, nodes: new Map(nodes.map(n => [n.id, n])), queries: new Map(queries.map(q => [q.name, q])) };
  recent = recent.filter(old => snapshot.time - old.time < 2 * rateSpan).slice(-rateSpan);
  for (const node of nodes) node.rate = rateOf(s => s.nodes.get(node.id)?.rows, snapshot);
  for (const query of queries) {
    const running = query.state === "running";
    query.rateIn = running ? rateOf(s => s.queries.get(query.name)?.rows_in, snapshot) : 0;
    query.rateOut = running ? rateOf(s => s.queries.get(query.name)?.rows_out, snapshot) : 0;
  }
  recent.push(snapshot);
  return status;
}

export async function reloadStatus() {
  let status;
  try {
    status = await getStatus(AbortSignal.timeout(patience));
  } catch {
    changes.dispatchEvent(new Event("lost"));
    return;
  }
  // An answer may overtake an earlier one.
  if (status.started !== latest?.started || Date.parse(status.now) >= Date.parse(latest.now)) latest = withRates(status);
  changes.dispatchEvent(new Event("status"));
}

// watchStatus shows the present status, and each later one until the signal.
export function watchStatus(show, signal) {
  changes.addEventListener("status", () => show(latest), { signal });
  // By then the view is in the page, and can measure itself.
  if (latest) queueMicrotask(() => show(latest));
}

export const onLost = listener => changes.addEventListener("lost", listener);
export const pollStatus = () => repeat(reloadStatus, 1000, new AbortController().signal);
