import { html, refresh, setChildren, svg } from "../dom.js";
import { bytes, rate } from "../format.js";
import { lagText, lagTone } from "../query-parts.js";
import { stateTones } from "../status.js";
import { layOut } from "./layout.js";
import { Viewport } from "./viewport.js";

// Less state than this is only an empty structure's own.
const leastState = 1000;

// A node's face is HTML, which can shorten text to fit.
function faceOf(node) {
  const stopped = node.query && node.idle;
  return [
    html("b", {}, node.label),
    node.kind !== "operator" && html("small", {}, node.detail),
    html("div", { class: "measures" },
      stopped ? html("span", { class: "dot toned" }, node.query.state) : html("span", { class: "rate" }, rate(node.rate)),
      node.lag_seconds != null && !stopped && (node.kind !== "operator" || lagTone(node.lag_seconds)) && html("span", { class: lagTone(node.lag_seconds) && "toned warn" }, "lag ", lagText(node.lag_seconds)),
      node.state_bytes >= leastState && html("span", { class: "held" }, bytes(node.state_bytes))),
  ];
}

// Diagram draws nodes and their edges. It lays them out again only when the network's shape changes.
export class Diagram {
  #scene = svg("g");
  #shape;
  #faces = new Map();
  #edges = [];
  #onSelect;

  constructor(onSelect, signal) {
    this.#onSelect = onSelect;
    const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 1, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0 .5 8 4 0 7.5z" }));
    this.element = html("div", { class: "diagram", tabindex: 0, role: "group", "aria-label": "Event network. Arrow keys pan, plus and minus zoom, and 0 fits." },
      svg("svg", {}, svg("defs", {}, arrow), this.#scene));
    this.viewport = new Viewport(this.element, this.#scene, signal);
  }

  show(nodes, selected) {
    const shape = JSON.stringify(nodes.map(n => [n.id, n.inputs]));
    if (shape !== this.#shape && nodes.length > 0) this.#build(nodes);
    this.#shape = shape;
    const byId = new Map(nodes.map(n => [n.id, n]));
    for (const node of nodes) {
      const face = this.#faces.get(node.id);
      face.className = ["node", node.kind, node.idle && (node.query ? stateTones[node.query.state] : "idle")].filter(Boolean).join(" ");
      face.title = [node.label, node.detail].filter(Boolean).join("\n");
      face.ariaPressed = String(node.id === selected);
      refresh(face, faceOf(node));
    }
    for (const { from, to, element } of nodes.length > 0 ? this.#edges : []) {
      const flowing = byId.get(from).rate > 0 && to.some(id => !byId.get(id).idle);
      element.classList.toggle("flowing", flowing);
      element.classList.toggle("chosen", from === selected || to.includes(selected));
      element.style.strokeWidth = flowing ? Math.min(1.25 + Math.log10(1 + byId.get(from).rate) / 2, 4) : "";
    }
  }

  #build(nodes) {
    const { boxes, packs, edges, downwards, size } = layOut(nodes, this.viewport.room);
    this.element.classList.toggle("downwards", downwards);
    this.#edges = edges.map(edge => ({ ...edge, element: svg("path", { class: "edge", d: edge.path }) }));
    this.#faces = new Map(nodes.map(({ id }) => [id, html("button", {
      click: () => this.#onSelect(id),
      focus: ({ target }) => target.matches(":focus-visible") && this.viewport.reveal(target),
    })]));
    setChildren(this.#scene, packs.map(box => svg("rect", { class: "pack", rx: 14, ...box })), this.#edges.map(edge => edge.element),
      nodes.map(({ id }) => svg("foreignObject", boxes.get(id), this.#faces.get(id))));
    this.viewport.resize(size, nodes.some(n => n.kind === "operator") ? 0.5 : 0.3);
  }
}
