/** Which outputs may feed which inputs, by the kinds that the schema gives each operator. */

import type { Catalog, Operator } from "./catalog";
import { findNode, inputsOf, splitOutput, upstreamOf, type Topology, type TopologyNode } from "./model";

export const LATE = "late";
export const SIDES = ["left", "right"];

/** Whether its inputs are a left and a right one, rather than one or a list. */
export const hasSides = (operator: Operator | undefined) => operator?.["x-inputs"].min === 2;

export class Wiring {
  private readonly known = new Map<string, string[]>();

  constructor(
    readonly topology: Topology,
    readonly catalog: Catalog,
  ) {}

  /** The kinds that an output may have: one, unless that depends on an input that is not wired yet. */
  kinds(output: string): string[] {
    const [id, port] = splitOutput(output);
    const node = findNode(this.topology, id);
    if (!node) return [];
    if (port) return ["stream"];
    const known = this.known.get(id);
    if (known) return known;
    const gives = this.catalog.operator(node.op)?.["x-gives"] ?? [];
    // Set first, which ends a cycle typed into the JSON view.
    this.known.set(id, gives);
    const taken = gives.length > 1 ? this.kinds(inputsOf(node)[0] ?? "") : [];
    const following = gives.filter((kind) => taken.some((input) => kind.toLowerCase().endsWith(input)));
    if (following.length > 0) this.known.set(id, following);
    return following.length > 0 ? following : gives;
  }

  /** The outputs of a node, as `from` names them. */
  outputs(node: TopologyNode): string[] {
    const operator = this.catalog.operator(node.op);
    if (operator?.["x-branches"]) return this.catalog.branches(node).map((branch) => `${node.id}.${branch}`);
    if (operator?.["x-gives"].length === 0) return [];
    return this.canBeLate(node) ? [node.id, `${node.id}.${LATE}`] : [node.id];
  }

  private canBeLate(node: TopologyNode): boolean {
    if (!this.catalog.operator(node.op)?.["x-late"]) return false;
    const right = findNode(this.topology, inputsOf(node)[1]);
    const isRead = this.topology.nodes.some((other) => inputsOf(other).includes(`${node.id}.${LATE}`));
    return isRead || (node.window ?? node.grace ?? right?.history) !== undefined;
  }

  takes(operator: Operator, output: string, side = 0): boolean {
    const { kinds } = operator["x-inputs"];
    // A join gives what its left side is, so that side is one of the kinds that it can give.
    const taken = hasSides(operator) && side === 0 ? operator["x-gives"] : kinds;
    return this.kinds(output).some((kind) => taken.includes(kind));
  }

  canConnect(output: string, targetId: string, side = 0): boolean {
    const target = findNode(this.topology, targetId);
    const operator = target && this.catalog.operator(target.op);
    if (!operator || !this.takes(operator, output, side)) return false;
    if (upstreamOf(this.topology, splitOutput(output)[0]).includes(target)) return false;
    if (!hasSides(operator)) return true;
    const [left = "", right = ""] = side === 0 ? [output, inputsOf(target)[1]] : [inputsOf(target)[0], output];
    const needsTable = this.kinds(left).join() === "table" && this.kinds(right).length > 0;
    return !needsTable || this.kinds(right).includes("table");
  }
}
