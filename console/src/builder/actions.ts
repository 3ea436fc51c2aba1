/** What the palette, the toolbar and the keyboard do to the canvas. */

import { asList, own, pretty } from "../json";
import { blank, type Catalog, type Operator } from "../topology/catalog";
import { connect, copiesFor, renameNode } from "../topology/edits";
import { freePlace, placeAfter } from "../topology/layout";
import {
  findNode,
  inputsOf,
  readTopology,
  unusedName,
  withPosition,
  type Point,
  type TopologyNode,
} from "../topology/model";
import { Wiring } from "../topology/wiring";
import { currentTopology, edit, editDraft, select, useBuilder } from "./store";

function newNode(operator: Operator): TopologyNode {
  const id = unusedName(
    operator.title,
    currentTopology().nodes.map((node) => node.id),
  );
  const node: TopologyNode = { id, op: operator.title };
  for (const name of operator.required ?? []) {
    const field = own(operator.properties, name);
    if (field?.type === "array" || field?.type === "object") node[name] = blank(field);
  }
  const branches = operator["x-branches"];
  if (branches) node[branches] = [...asList(node[branches]), { name: "matching", predicate: "" }, { name: "rest" }];
  return node;
}

export function addAt(operator: Operator, place: Point) {
  const node = withPosition(newNode(operator), place);
  edit((topology) => ({ ...topology, nodes: [...topology.nodes, node] }));
  select([node.id]);
}

/** Adds a node after the selected one, wired to it, if it can read that; otherwise near `fallback`. */
export function addNext(operator: Operator, fallback: Point, catalog: Catalog) {
  const topology = currentTopology();
  const wiring = new Wiring(topology, catalog);
  const anchor = findNode(topology, useBuilder.getState().selected.at(-1));
  const outputs = anchor ? wiring.outputs(anchor).filter((output) => wiring.takes(operator, output)) : [];
  const read = topology.nodes.flatMap(inputsOf);
  const unreadBranch = outputs.includes(anchor?.id ?? "")
    ? undefined
    : outputs.find((output) => !read.includes(output));
  const output = unreadBranch ?? outputs[0];
  const wanted = placeAfter(output ? anchor : undefined) ?? fallback;
  const node = withPosition(newNode(operator), freePlace(topology, wanted, catalog));
  const added = { ...topology, nodes: [...topology.nodes, node] };
  edit(() => (output ? connect(added, output, node.id, undefined, catalog) : added));
  select([node.id]);
}

export function rename(from: string, to: string, catalog: Catalog) {
  const { topology, samples } = useBuilder.getState().draft;
  editDraft({
    topology: renameNode(topology, from, to, catalog),
    samples: samples.map((sample) => (sample.topic === from ? { ...sample, topic: to } : sample)),
  });
  select([to]);
}

/** The selected nodes, as a topology's JSON. */
export function selectionText(): string {
  const { draft, selected } = useBuilder.getState();
  return pretty({
    name: draft.topology.name,
    nodes: draft.topology.nodes.filter((node) => selected.includes(node.id)),
  });
}

export function paste(text: string, catalog: Catalog) {
  let nodes: TopologyNode[];
  try {
    nodes = readTopology(text).nodes;
  } catch {
    // The clipboard holds something else.
    return;
  }
  const copies = copiesFor(currentTopology(), nodes, catalog);
  if (copies.length === 0) return;
  edit((topology) => ({ ...topology, nodes: [...topology.nodes, ...copies] }));
  select(copies.map((node) => node.id));
}
