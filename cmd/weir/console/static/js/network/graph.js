// Turns a status into the nodes to draw. Each has the server's fields, its rate, and perhaps the query that it stands for.

function withQuery(node, query) {
  return { ...node, query, state: query.state, lag_seconds: query.lag_seconds, rate: query.rateOut };
}

// collapse draws each query as one node, between what it reads and where it sends.
function collapse(nodes, queries) {
  const byId = new Map(nodes.map(n => [n.id, n]));
  const readBy = (node, query, seen = new Set()) => node.inputs.flatMap(id => {
    const input = byId.get(id);
    if (!input || seen.has(id) || input.kind === "operator" && !input.queries.includes(query.name)) return [];
    seen.add(id);
    return input.kind === "operator" ? readBy(input, query, seen) : [id];
  });
  const idOf = name => `query ${name}`;
  const whole = queries.map(query => {
    const inputs = nodes.filter(n => n.kind === "destination" && n.queries.includes(query.name)).flatMap(n => readBy(n, query));
    return withQuery({ id: idOf(query.name), kind: "query", label: query.name, inputs, queries: [query.name], rows: query.rows_out, state_bytes: query.state_bytes }, query);
  });
  const sending = new Set(queries.filter(q => q.destination).map(q => q.name));
  const destinations = nodes.filter(n => n.kind === "destination" && n.queries.some(name => sending.has(name)));
  return [...nodes.filter(n => n.kind === "source"), ...whole, ...destinations.map(n => ({ ...n, inputs: n.queries.map(idOf) }))];
}

// detailed marks the nodes of queries that do not run, and lets a query's destination stand for it.
function detailed(nodes, queries) {
  const byName = new Map(queries.map(q => [q.name, q]));
  return nodes.map(node => {
    const own = node.queries.map(name => byName.get(name)).filter(Boolean);
    return node.kind === "destination" && own.length === 1 ? withQuery(node, own[0]) : { ...node, idle: own.length > 0 && own.every(q => q.state !== "running") };
  });
}

export function graphOf(status, { focus, operators }) {
  const nodes = status.nodes.filter(n => !focus || n.queries.includes(focus)), queries = status.queries.filter(q => !focus || q.name === focus);
  const drawn = operators ? detailed(nodes, queries) : collapse(nodes, queries), ids = new Set(drawn.map(n => n.id));
  return drawn.map(node => ({ ...node, inputs: [...new Set(node.inputs)].filter(id => ids.has(id)) }));
}
