const gap = 10;
const arrowLength = 7;
// More end nodes than this with the same inputs are packed into one box, which one edge leads to.
const mostUnpacked = 6;
// Laying out twice takes too long for more nodes.
const mostTurned = 60;

// Rows flow along one axis. Sizes are [width, height]: downwards, an operator is one long line.
const rightwards = { rankdir: "LR", along: "x", across: "y", length: "width", ranksep: 64, node: [196, 66], operator: [164, 66], operatorRanksep: 30 };
const downwards = { rankdir: "TB", along: "y", across: "x", length: "height", ranksep: 40, node: [260, 66], operator: [340, 32], operatorRanksep: 20 };

// A block is what dagre places: one node, or a pack of them in a grid.
function blocksOf(nodes, direction) {
  const read = new Set(nodes.flatMap(n => n.inputs));
  const alike = Map.groupBy(nodes, n => read.has(n.id) ? n : JSON.stringify(n.inputs.toSorted()));
  return [...alike.values()].flatMap(group => group.length > mostUnpacked ? [group] : group.map(n => [n])).map(members => {
    const [nodeWidth, nodeHeight] = members[0].kind === "operator" ? direction.operator : direction.node;
    const columns = Math.max(1, Math.round(Math.sqrt(members.length / 1.4))), border = members.length > 1 ? gap : 0;
    const span = (n, size) => n * (size + gap) - gap + 2 * border;
    return { members, nodeWidth, nodeHeight, columns, border, width: span(columns, nodeWidth), height: span(Math.ceil(members.length / columns), nodeHeight) };
  });
}

// Between two points an edge leaves and arrives along the flow.
const pathThrough = (points, along) => points.map((to, i) => {
  const from = points[i - 1], text = ({ x, y }) => `${x} ${y}`;
  const halfway = point => text({ ...point, [along]: (from[along] + to[along]) / 2 });
  return from ? `C${halfway(from)} ${halfway(to)} ${text(to)}` : `M${text(to)}`;
}).join("");

function layOutTowards(direction, nodes) {
  const { rankdir, along, across, length } = direction, ranksep = nodes.some(n => n.kind === "operator") ? direction.operatorRanksep : direction.ranksep;
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir, ranksep, nodesep: 16, edgesep: 8 });
  const blocks = blocksOf(nodes, direction);
  for (const block of blocks) {
    const [{ id, inputs }] = block.members;
    graph.setNode(id, block);
    for (const input of inputs) graph.setEdge(input, id, {});
  }
  dagre.layout(graph);
  const { width, height } = graph.graph();
  // dagre is as content with the mirror image, but the oldest query should come first.
  if (blocks[0][across] > blocks.at(-1)[across]) {
    for (const point of [...blocks, ...graph.edges().flatMap(edge => graph.edge(edge).points)]) point[across] = (across === "x" ? width : height) - point[across];
  }

  const boxes = new Map(), packs = [];
  for (const { members, nodeWidth, nodeHeight, columns, border, x, y, width, height } of blocks) {
    const left = x - width / 2, top = y - height / 2;
    if (border) packs.push({ x: left, y: top, width, height });
    members.forEach(({ id }, i) => boxes.set(id, {
      x: left + border + i % columns * (nodeWidth + gap), y: top + border + Math.floor(i / columns) * (nodeHeight + gap), width: nodeWidth, height: nodeHeight,
    }));
  }
  // An edge crosses each rank straight, from one side of its longest block to the other.
  const ranks = Map.groupBy(blocks, block => block[along]);
  const halfOfRank = point => Math.max(0, ...(ranks.get(point[along]) ?? []).map(block => block[length] / 2));
  const moved = ({ x, y }, by) => ({ x, y, [along]: { x, y }[along] + by });
  const edges = graph.edges().map(edge => {
    const from = graph.node(edge.v), to = graph.node(edge.w);
    const passes = graph.edge(edge).points.slice(1, -1).filter(halfOfRank).flatMap(point => [moved(point, -halfOfRank(point)), moved(point, halfOfRank(point))]);
    const points = [moved(from, from[length] / 2), moved(from, halfOfRank(from)), ...passes, moved(to, -halfOfRank(to) - arrowLength), moved(to, -to[length] / 2 - arrowLength)];
    return { from: edge.v, to: to.members.map(n => n.id), path: pathThrough(points.filter((point, i) => point[along] !== points[i - 1]?.[along]), along) };
  });
  return { boxes, packs, edges, downwards: direction === downwards, size: { width, height } };
}

// layOut gives each node a box and each edge a path. Rows flow rightwards, unless downwards fits the room better.
export function layOut(nodes, room) {
  const scaleOf = ({ size }) => Math.min(room.width / size.width, room.height / size.height, 1);
  const first = layOutTowards(rightwards, nodes);
  if (scaleOf(first) > 0.85 || nodes.length > mostTurned) return first;
  const second = layOutTowards(downwards, nodes);
  return scaleOf(second) > scaleOf(first) ? second : first;
}
