import { Graph, layout } from "@dagrejs/dagre";
import type { Catalog } from "./catalog";
import { inputsOf, positionOf, splitOutput, withPosition, type Point, type Topology, type TopologyNode } from "./model";

export const NODE_WIDTH = 184;
const NODE_HEIGHT = 64;
const BRANCH_HEIGHT = 22;
export const COLUMN_GAP = 64;
const ROW_GAP = 36;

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
  const nodes = topology.nodes.map((node, index) => {
    const { x, y, width, height } = boxes[index]!;
    return withPosition(node, { x: x - width / 2, y: y - height / 2 });
  });
  return { ...topology, nodes };
}

/** The topology as it is drawn: as its author arranged it, unless some node has no place. */
export function arranged(topology: Topology, catalog: Catalog): Topology {
  return topology.nodes.every(positionOf) ? topology : tidied(topology, catalog);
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
