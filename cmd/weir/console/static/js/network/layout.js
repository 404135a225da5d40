export const nodeWidth = 184;
export const nodeHeight = 66;

// Between two points an edge leaves and arrives level.
const pathThrough = points => points.map(({ x, y }, i) => {
  const from = points[i - 1], middle = from && (from.x + x) / 2;
  return from ? `C${middle} ${from.y} ${middle} ${y} ${x} ${y}` : `M${x} ${y}`;
}).join("");

// layOut places nodes from left to right. It gives each one's top left corner, a path for each edge, and the size of it all.
export function layOut(nodes) {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 18, ranksep: 56, edgesep: 8 });
  for (const { id } of nodes) graph.setNode(id, { width: nodeWidth, height: nodeHeight });
  for (const { id, inputs } of nodes) for (const input of inputs) graph.setEdge(input, id, {});
  dagre.layout(graph);
  const corners = new Map(nodes.map(({ id }) => [id, { x: graph.node(id).x - nodeWidth / 2, y: graph.node(id).y - nodeHeight / 2 }]));
  const edges = graph.edges().map(edge => {
    const from = graph.node(edge.v), to = graph.node(edge.w);
    // Every second point lies in a column of nodes, which the edge crosses level.
    const passes = graph.edge(edge).points.slice(1, -1).filter((_, i) => i % 2).flatMap(({ x, y }) => [{ x: x - nodeWidth / 2, y }, { x: x + nodeWidth / 2, y }]);
    return { from: edge.v, to: edge.w, path: pathThrough([{ x: from.x + nodeWidth / 2, y: from.y }, ...passes, { x: to.x - nodeWidth / 2 - 7, y: to.y }]) };
  });
  const { width, height } = graph.graph();
  return { corners, edges, size: { width, height } };
}
