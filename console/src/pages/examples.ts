/** The repository's own examples, which its tests run, each with its input as typed samples. */

import { parseExact } from "../json";
import type { Sample } from "../topology/drafts";
import { reads, type Topology, type TopologyNode } from "../topology/model";

const topologies = import.meta.glob<Topology>("../../../examples/*.json", { eager: true, import: "default" });
const inputs = import.meta.glob<string>("../../../examples/input/*.jsonl", {
  eager: true,
  import: "default",
  query: "?raw",
});

export const examples = Object.entries(topologies).map(([path, topology]) => {
  const lines = inputs[path.replace(/[^/]+$/, "input/$&l")]?.split("\n").filter(Boolean) ?? [];
  let source: TopologyNode | undefined;
  const samples = lines.flatMap((line): Sample[] => {
    const record = parseExact(line) as Sample;
    // A wait is kept among the samples of the record before it.
    if (record.topic) source = topology.nodes.find((node) => reads(node, record.topic!));
    return source ? [{ ...record, topic: source.id }] : [];
  });
  return { topology, samples };
});
