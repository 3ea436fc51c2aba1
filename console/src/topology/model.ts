/** A topology as the console holds it: drawable, but otherwise as unfinished as its author left it. */

import { parse, printParseErrorCode, type ParseError } from "jsonc-parser";
import { asObject, isObject } from "../json";

export interface TopologyNode {
  id: string;
  op: string;
  [field: string]: unknown;
}

export interface Topology {
  name: string;
  nodes: TopologyNode[];
  [field: string]: unknown;
}

export interface Point {
  x: number;
  y: number;
}

/** The entries of `from`; "" is a side of a join that is not wired yet. */
export function inputsOf(node: TopologyNode): string[] {
  return [node.from ?? []].flat().map((input) => (typeof input === "string" ? input : ""));
}

/** `id` or `id.output`, in its parts. */
export function splitOutput(output: string): [id: string, port?: string] {
  const [id = "", port] = output.split(".");
  return [id, port];
}

export const findNode = (topology: Topology, id: string | undefined) => topology.nodes.find((node) => node.id === id);

/** Whether a node is, or may be, a source of this topic. */
export function reads(node: TopologyNode, topic: string): boolean {
  if (inputsOf(node).length > 0) return false;
  if (typeof node.pattern !== "string") return [node.topic].flat().includes(topic);
  try {
    return new RegExp(`^(?:${node.pattern})$`).test(topic);
  } catch {
    // The server's patterns have forms that a browser's lack, such as `(?i)`.
    return true;
  }
}

export function positionOf(node: TopologyNode): Point | undefined {
  const { x, y } = asObject(node.ui);
  return typeof x === "number" && typeof y === "number" ? { x, y } : undefined;
}

export function withPosition(node: TopologyNode, { x, y }: Point): TopologyNode {
  return { ...node, ui: { ...asObject(node.ui), x: Math.round(x), y: Math.round(y) } };
}

export function withoutPositions(topology: Topology): Topology {
  return { ...topology, nodes: topology.nodes.map((node) => ({ ...node, ui: undefined })) };
}

/** The node and all that feeds it. */
export function upstreamOf(topology: Topology, id: string): TopologyNode[] {
  const byId = new Map(topology.nodes.map((node) => [node.id, node]));
  const found = new Set([id]);
  for (const next of found) {
    const node = byId.get(next);
    for (const input of node ? inputsOf(node) : []) found.add(splitOutput(input)[0]);
  }
  return topology.nodes.filter((node) => found.has(node.id));
}

/** Reads a file or the JSON view. Throws only for what cannot be drawn; the server judges the rest. */
export function readTopology(text: string): Topology {
  const errors: ParseError[] = [];
  const source = text.replace(/^\uFEFF/, "");
  const document: unknown = parse(source, errors, { allowTrailingComma: true });
  if (errors[0]) {
    const line = source.slice(0, errors[0].offset).split("\n").length;
    const cause = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
    throw new Error(`Line ${line} is not JSON: ${cause.toLowerCase()}.`);
  }
  return toTopology(document);
}

export function toTopology(document: unknown): Topology {
  if (!isObject(document) || typeof document.name !== "string" || !Array.isArray(document.nodes)) {
    throw new Error('A topology is an object with a "name" and a list of "nodes".');
  }
  const ids = new Set<string>();
  for (const [index, node] of document.nodes.entries()) {
    const { id, op } = asObject(node);
    if (typeof id !== "string" || !id || typeof op !== "string") {
      throw new Error(`Node ${index + 1} needs an "id" and an "op".`);
    }
    if (ids.has(id)) throw new Error(`Two nodes have the id "${id}"; rename one.`);
    ids.add(id);
  }
  return document as Topology;
}

export function unusedName(wanted: string, taken: Iterable<string>): string {
  const names = new Set(taken);
  if (!names.has(wanted)) return wanted;
  const stem = wanted.replace(/-\d+$/, "");
  let number = 2;
  while (names.has(`${stem}-${number}`)) number++;
  return `${stem}-${number}`;
}
