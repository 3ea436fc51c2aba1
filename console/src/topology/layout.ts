import { Graph, layout } from "@dagrejs/dagre";
import type { Catalog } from "./catalog";
import {
  findNode,
  inputsOf,
  positionOf,
  splitOutput,
  withPosition,
  type Point,
  type Topology,
  type TopologyNode,
} from "./model";

export const NODE_WIDTH = 184;
const NODE_HEIGHT = 64;
const BRANCH_HEIGHT = 22;
const COLUMN_GAP = 64;
const ROW_GAP = 36;
const BAND_GAP = 72;
/** The canvas of a small laptop, at the least zoom at which names can be read. */
const ROOM = { width: 2400, height: 1000 };

export interface Box extends Point {
  width: number;
  height: number;
}

function around(boxes: Box[]): Box {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  return { x, y, width: right - x, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

function heightOf(node: TopologyNode, catalog: Catalog): number {
  return NODE_HEIGHT + BRANCH_HEIGHT * catalog.branches(node).length;
}

/** Keeps a node's inputs, and the readers of its branches, in the order of its handles, so their wires do not cross. */
function stackingOf(topology: Topology, catalog: Catalog, places: Map<string, string>) {
  const readerOf = (output: string) => topology.nodes.find((node) => inputsOf(node).includes(output))?.id ?? "";
  const stacks = topology.nodes.flatMap((node) => [
    inputsOf(node).map((input) => splitOutput(input)[0]),
    catalog.branches(node).map((branch) => readerOf(`${node.id}.${branch}`)),
  ]);
  const pairs: { left: string; right: string }[] = [];
  for (const stack of stacks.map((ids) => ids.flatMap((id) => places.get(id) ?? []))) {
    stack.slice(1).forEach((right, index) => {
      const left = stack[index]!;
      const mayCloseCycle = left === right || pairs.some((pair) => pair.left === right);
      if (!mayCloseCycle) pairs.push({ left, right });
    });
  }
  return pairs;
}

/** Breaks the columns into bands, one under another, like lines of text. */
function folded(boxes: Box[], bands: number): Box[] {
  const columns = [...new Set(boxes.map((box) => box.x))].sort((a, b) => a - b);
  const perBand = Math.ceil(columns.length / bands);
  const moved = boxes.map((box) => ({ ...box }));
  const byBand = Map.groupBy(moved, (box) => Math.floor(columns.indexOf(box.x) / perBand));
  let top = 0;
  for (const [, band] of [...byBand].sort(([a], [b]) => a - b)) {
    const { x, y, height } = around(band);
    band.forEach((box) => Object.assign(box, { x: box.x - x, y: box.y - y + top }));
    top += height + BAND_GAP;
  }
  return moved;
}

/** In the fewest bands that fit the room, or else in as many as come closest. */
function fitted(boxes: Box[]): Box[] {
  const excess = (candidate: Box[]) => {
    const { width, height } = around(candidate);
    return Math.max(1, width / ROOM.width, height / ROOM.height);
  };
  const most = Math.ceil(around(boxes).width / ROOM.width);
  const candidates = Array.from({ length: most }, (_, more) => folded(boxes, more + 1));
  return candidates.reduce((best, next) => (excess(next) < excess(best) ? next : best), boxes);
}

/** Lays every node out, from left to right. */
export function tidied(topology: Topology, catalog: Catalog): Topology {
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: COLUMN_GAP, nodesep: ROW_GAP });
  // By position, since the library keeps nodes in a plain object.
  const places = new Map(topology.nodes.map((node, index) => [node.id, String(index)]));
  const boxes = topology.nodes.map((node) => ({ width: NODE_WIDTH, height: heightOf(node, catalog), x: 0, y: 0 }));
  boxes.forEach((box, index) => graph.setNode(String(index), box));
  topology.nodes.forEach((node, index) => {
    const feeders = inputsOf(node).flatMap((input) => places.get(splitOutput(input)[0]) ?? []);
    feeders.forEach((feeder) => graph.setEdge(feeder, String(index), {}));
  });
  layout(graph, { constraints: stackingOf(topology, catalog, places), useDynamic: false });
  const placed = fitted(boxes.map((box) => ({ ...box, x: box.x - box.width / 2, y: box.y - box.height / 2 })));
  return { ...topology, nodes: topology.nodes.map((node, index) => withPosition(node, placed[index]!)) };
}

/** What the nodes cover, if there are any. */
export function boundsOf(topology: Topology, catalog: Catalog): Box | undefined {
  const boxOf = (node: TopologyNode) => ({
    x: 0,
    y: 0,
    ...positionOf(node),
    width: NODE_WIDTH,
    height: heightOf(node, catalog),
  });
  return topology.nodes.length > 0 ? around(topology.nodes.map(boxOf)) : undefined;
}

/** The topology as it is drawn: as its author arranged it, with each node that has no place beside its input. */
export function arranged(topology: Topology, catalog: Catalog): Topology {
  const placed = topology.nodes.filter(positionOf).length;
  if (placed === topology.nodes.length) return topology;
  if (2 * placed < topology.nodes.length) return tidied(topology, catalog);
  return topology.nodes.reduce((drawn, node, index) => {
    if (positionOf(node)) return drawn;
    const input = findNode(drawn, splitOutput(inputsOf(node)[0] ?? "")[0]);
    const place = freePlace(drawn, placeAfter(input) ?? { x: 0, y: bottomOf(drawn, catalog) }, catalog);
    return { ...drawn, nodes: drawn.nodes.with(index, withPosition(node, place)) };
  }, topology);
}

/** The place in the next column. */
export function placeAfter(node: TopologyNode | undefined): Point | undefined {
  const at = node && positionOf(node);
  return at && { x: at.x + NODE_WIDTH + COLUMN_GAP, y: at.y };
}

/** `wanted`, or the first place below it that no node covers. */
export function freePlace(topology: Topology, wanted: Point, catalog: Catalog): Point {
  const place = { ...wanted };
  const covers = (node: TopologyNode) => {
    const at = positionOf(node);
    const inColumn = at && Math.abs(at.x - place.x) < NODE_WIDTH;
    return inColumn && place.y > at.y - NODE_HEIGHT && place.y < at.y + heightOf(node, catalog);
  };
  while (topology.nodes.some(covers)) place.y += NODE_HEIGHT + ROW_GAP;
  return place;
}

/** Where a row below every node would start. */
export function bottomOf(topology: Topology, catalog: Catalog): number {
  return Math.max(0, ...topology.nodes.map((node) => (positionOf(node)?.y ?? 0) + heightOf(node, catalog) + ROW_GAP));
}
