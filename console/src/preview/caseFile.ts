import { ask } from "../api/editor";
import { asObject, own } from "../json";
import { isError } from "../builder/analysis";
import { currentTopology, editorRequest, useBuilder } from "../builder/store";
import { downloadJson } from "../files";
import { findNode, withoutPositions } from "../topology/model";
import type { Catalog } from "../topology/catalog";
import { asSample, type PreviewRecord } from "./steps";

/** Saves the samples and what the sinks make of them, as `millrace test` reads it. */
export async function saveCase(catalog: Catalog) {
  const topology = currentTopology();
  const { nodes, diagnostics } = await ask("preview", editorRequest());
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
  const broken = diagnostics?.find(isError);
  if (broken) throw new Error(`Mend the errors first. \`${broken.node ?? topology.name}\`: ${broken.message}`);

  // Two sources may read one topic, and so one sample.
  const read = new Map(inOrder(sources.flatMap((source) => source.in)).map((record) => [record.sample, record]));
  // Waits take their turn among the samples, so they belong at the numbers that no record has.
  const { samples } = useBuilder.getState().draft;
  const waits = samples.flatMap(({ topic, wait }) => (wait && findNode(topology, topic ?? undefined) ? { wait } : []));
  const input: object[] = [];
  for (const [sample, record] of read) {
    input.push(...waits.splice(0, sample - input.length), { topic: record.topic, ...asSample(record) });
  }
  input.push(...waits);

  const expect = new Map<string, object[]>(
    topology.nodes.flatMap(({ op, topic }) => (op === "to" && typeof topic === "string" ? [[topic, []]] : [])),
  );
  for (const { topic, key, value } of inOrder(sinks.flatMap((sink) => sink.out))) {
    if (topic) expect.set(topic, [...(expect.get(topic) ?? []), { key, value }]);
  }
  const { name } = topology;
  const config = asObject(topology.config);
  const wouldStop =
    (config.onError ?? "fail") === "fail" && Object.values(nodes ?? {}).some((node) => node.failures?.length);
  downloadJson(`${name}.case.json`, {
    name,
    description: wouldStop ? "Some samples fail, so `onError` is `skip` here, as it is in the preview." : undefined,
    topology: withoutPositions(wouldStop ? { ...topology, config: { ...config, onError: "skip" } } : topology),
    input,
    expect: Object.fromEntries(expect),
  });
}
