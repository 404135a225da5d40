// Turns a status into the nodes to draw. A node is idle if none of its queries runs, and a query's own node has that query.

// The sources and queries that lead to a node through operators alone.
function feedersOf(end, byId) {
  const found = new Set(end.inputs.map(id => byId.get(id))), feeds = node => node.kind === "source" || node.result;
  for (const node of found) if (!feeds(node)) for (const id of node.inputs) found.add(byId.get(id));
  return [...found].filter(feeds).map(node => node.id);
}

// An address is too long for a title, so its last part stands for it.
function captionOf({ kind, label, detail }, status) {
  if (kind === "operator") return { detail: detail && `keeps ${detail}` };
  if (kind === "destination" || label === detail) return { label: label.replace(/\?.*/, "").split("/").findLast(Boolean), detail: label };
  return detail ? {} : { detail: status.streams.find(s => s.name === label)?.kind ?? kind, lag_seconds: null };
}

export function graphOf(status, { focus, operators }) {
  const byId = new Map(status.nodes.map(n => [n.id, n])), byName = new Map(status.queries.map(q => [q.name, q]));
  const nodes = status.nodes.map(node => {
    const idle = node.queries.length > 0 && node.queries.every(name => byName.get(name).state !== "running");
    const inputs = operators ? node.inputs : feedersOf(node, byId);
    if (!node.result) return { ...node, ...captionOf(node, status), inputs, idle, rate: idle ? 0 : node.rate };
    const query = byName.get(node.label), shape = `${query.relation ? "relation" : "stream"} of ${query.columns.map(c => c.name).join(", ")}`;
    return { ...node, idle, query, kind: "query", detail: query.error || shape, state_bytes: query.state_bytes, inputs };
  });
  const ends = new Set(nodes.filter(n => n.query?.name === focus).map(n => n.id));
  const inFocus = node => !focus || node.queries.includes(focus) || node.inputs.some(id => ends.has(id));
  const drawn = nodes.filter(n => inFocus(n) && (operators || n.kind !== "operator")), ids = new Set(drawn.map(n => n.id));
  return drawn.map(node => ({ ...node, inputs: node.inputs.filter(id => ids.has(id)) }));
}
