/** Edits that touch more than one field. Each gives a new topology. */

import { isObject, renameMember } from "../json";
import type { Catalog } from "./catalog";
import { arranged, bottomOf, freePlace } from "./layout";
import { inputsOf, positionOf, splitOutput, unusedName, withPosition, type Topology, type TopologyNode } from "./model";
import { hasSides } from "./wiring";

function withInputs(node: TopologyNode, inputs: string[], catalog: Catalog): TopologyNode {
  const operator = catalog.operator(node.op);
  const kept = hasSides(operator) ? [inputs[0] ?? "", inputs[1] ?? ""] : inputs.filter(Boolean);
  const from = operator?.["x-inputs"].max === 1 ? kept[0] : kept;
  const { id, op, ...fields } = node;
  delete fields.from;
  return kept.some(Boolean) ? { id, op, from, ...fields } : { id, op, ...fields };
}

function mapNodes(topology: Topology, change: (node: TopologyNode) => TopologyNode): Topology {
  return { ...topology, nodes: topology.nodes.map(change) };
}

/** Renames the inputs of a node, and the adders that go by their names; "" unwires one. */
function rewired(node: TopologyNode, rename: (input: string, side: number) => string, catalog: Catalog): TopologyNode {
  const [before, after] = [inputsOf(node), inputsOf(node).map(rename)];
  if (before.every((input, side) => input === after[side])) return node;
  const changed = withInputs(node, after, catalog);
  before.forEach((input, side) => {
    if (isObject(changed.adders) && after[side]) changed.adders = renameMember(changed.adders, input, after[side]);
  });
  return changed;
}

/** Wires `output` to one input of a node; with no `side`, it joins a list or replaces an only input. */
export function connect(topology: Topology, output: string, id: string, side: number | undefined, catalog: Catalog) {
  return mapNodes(topology, (node) => {
    if (node.id !== id) return node;
    const inputs = inputsOf(node);
    const isList = (catalog.operator(node.op)?.["x-inputs"].max ?? 1) > 1;
    if (side === undefined && inputs.includes(output)) return node;
    inputs[side ?? (isList ? inputs.length : 0)] = output;
    return withInputs(node, inputs, catalog);
  });
}

export interface Wire {
  target: string;
  side: number;
}

export function remove(topology: Topology, ids: string[], wires: Wire[], catalog: Catalog): Topology {
  const left = { ...topology, nodes: topology.nodes.filter((node) => !ids.includes(node.id)) };
  return mapNodes(left, (node) => {
    const isCut = (input: string, side: number) =>
      ids.includes(splitOutput(input)[0]) || wires.some((wire) => wire.target === node.id && wire.side === side);
    return rewired(node, (input, side) => (isCut(input, side) ? "" : input), catalog);
  });
}

function withIds(node: TopologyNode, ids: Map<string, string>, catalog: Catalog): TopologyNode {
  const follow = (input: string) => input.replace(/^[^.]+/, (id) => ids.get(id) ?? id);
  return { ...rewired(node, follow, catalog), id: ids.get(node.id) ?? node.id };
}

export function renameNode(topology: Topology, from: string, to: string, catalog: Catalog): Topology {
  return mapNodes(topology, (node) => withIds(node, new Map([[from, to]]), catalog));
}

export function renameOutput(topology: Topology, from: string, to: string, catalog: Catalog): Topology {
  return mapNodes(topology, (node) => rewired(node, (input) => (input === from ? to : input), catalog));
}

/** Copies under new ids, wired to each other as the originals are, and still reading what else exists here. */
export function copiesFor(topology: Topology, nodes: TopologyNode[], catalog: Catalog): TopologyNode[] {
  const taken = topology.nodes.map((node) => node.id);
  const ids = new Map<string, string>();
  for (const { id } of nodes) ids.set(id, unusedName(id, [...taken, ...ids.values()]));
  const exists = (input: string) => [...taken, ...ids.keys()].includes(splitOutput(input)[0]);
  const { nodes: placed } = arranged({ name: "", nodes }, catalog);
  const top = placed.reduce((least, node) => Math.min(least, positionOf(node)!.y), Infinity);
  const drop = bottomOf(topology, catalog) - top;
  return placed.map((node) => {
    const { x, y } = positionOf(node)!;
    const wired = rewired(node, (input) => (exists(input) ? input : ""), catalog);
    return withPosition(
      withIds(wired, ids, catalog),
      placed.length > 1 ? { x, y: y + drop } : freePlace(topology, { x, y }, catalog),
    );
  });
}
