import { ask } from "../api/editor";
import { own } from "../json";
import { currentTopology, editorRequest } from "../builder/store";
import { downloadJson } from "../files";
import { withoutPositions } from "../topology/model";
import type { Catalog } from "../topology/catalog";
import type { PreviewRecord } from "./steps";

/** Saves the samples and what the sinks make of them, as `millrace test` reads it. */
export async function saveCase(catalog: Catalog) {
  const topology = currentTopology();
  const { nodes } = await ask("preview", editorRequest());
  const previewsOf = (group: string) =>
    topology.nodes
      .filter((node) => catalog.operator(node.op)?.["x-group"] === group)
      .flatMap((node) => own(nodes, node.id) ?? []);
  const inOrder = (records: PreviewRecord[]) =>
    records.filter((record) => !record.assumed && !record.undone).sort((a, b) => a.sample - b.sample);

  const [sources, sinks] = [previewsOf("Sources"), previewsOf("Sinks")];
  if (sinks.length === 0) throw new Error("A case compares what the sinks write; add a `to` first.");
  if (sinks.some((sink) => sink.truncated))
    throw new Error("The samples give more records than a preview holds; type a few instead.");

  // Two sources may read one topic, and so one sample.
  const read = new Map(
    inOrder(sources.flatMap((source) => (source.in.length > 0 ? source.in : source.out))).map((record) => [
      record.sample,
      record,
    ]),
  );
  const input = [...read.values()].map(({ topic, key, value, timestamp, headers }) => ({
    topic,
    key,
    value,
    timestamp,
    headers,
  }));

  const expect = new Map<string, object[]>(
    topology.nodes.flatMap(({ op, topic }) => (op === "to" && typeof topic === "string" ? [[topic, []]] : [])),
  );
  for (const { topic, key, value } of inOrder(sinks.flatMap((sink) => sink.out))) {
    if (topic) expect.set(topic, [...(expect.get(topic) ?? []), { key, value }]);
  }
  const { name } = topology;
  downloadJson(`${name}.case.json`, {
    name,
    topology: withoutPositions(topology),
    input,
    expect: Object.fromEntries(expect),
  });
}
