/** Opens a record that failed as the sample of an edit, at the node where it failed. */

import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { readRecords, type TopicRecord } from "../api/records";
import { asObject, asText, sameJson, windowOf } from "../json";
import {
  createDraft,
  draftPath,
  draftToEdit,
  saveDraft,
  withSamples,
  type Draft,
  type Sample,
} from "../topology/drafts";
import {
  findNode,
  inputsOf,
  reads,
  splitOutput,
  upstreamOf,
  type Topology,
  type TopologyNode,
} from "../topology/model";
import type { Deployed } from "./TopologyPage";

export interface Place {
  topic: string;
  partition: number;
  offset: number;
}

export interface FailedRecord {
  node: string;
  /** Where the topology read it. */
  origin?: Place;
  /** Its dead letter. */
  copy?: Place;
}

function toSample({ key, value, timestamp, headers, error }: TopicRecord): Sample {
  const own = Object.entries(headers).filter(([name]) => !/^(__streams\.errors|millrace)\./.test(name));
  // Bytes that the source's format refuses are given as text, so that they fail in the preview as they did.
  const content = error && typeof value === "string" ? { text: value } : { value };
  return { key, ...content, timestamp, headers: Object.fromEntries(own) };
}

/** Keeps the samples that were typed, and puts this one first, where the preview starts. */
function withFirst(draft: Draft, sample: Sample & { topic: string }): Draft {
  const typed = draft.samples.filter((other) => other.topic === sample.topic && !sameJson(other, sample));
  return withSamples(draft, sample.topic, [sample, ...typed]);
}

function formatFor(key: unknown): unknown {
  const window = windowOf(key);
  if (window) return { type: "windowed", inner: formatFor(asObject(key).key), session: true };
  return typeof key === "string" ? "string" : "json";
}

/** After a repartition or a timer the record is the node's own input, so a stand-in source feeds it to the node. */
function standIn(topology: Topology, node: TopologyNode, sample: Sample): Draft {
  const source = {
    id: `${node.id.slice(0, 48)}-input`,
    op: "stream",
    topic: "dead-letter",
    keyFormat: formatFor(sample.key),
  };
  const [, ...others] = inputsOf(node);
  const kept = new Set(others.flatMap((input) => upstreamOf(topology, splitOutput(input)[0])));
  const fed = { ...node, from: others.length > 0 ? [source.id, ...others] : source.id };
  const draft = createDraft({ ...topology, name: `${topology.name}-scratch`, nodes: [source, ...kept, fed] });
  return withSamples(draft, source.id, [sample]);
}

/** A sample holds a whole change event, and not the row that its source reads from it. */
function asWritten(format: unknown): unknown {
  const { type = format, inner = "connectJson" } = asObject(format);
  return type === "debezium" ? inner : format;
}

/** The record at a place, in the formats of its source. Retention may have taken it. */
async function readAt(place: Place | undefined, source: TopologyNode | undefined) {
  if (!place) return undefined;
  const { topic, partition, offset } = place;
  const formats = source && {
    keyFormat: asText(source.keyFormat ?? "string"),
    valueFormat: asText(asWritten(source.valueFormat ?? "json")),
  };
  const { items } = await readRecords(topic, { partition, after: `${partition}:${offset}`, limit: 1, ...formats });
  return items.find((record) => record.offset === offset);
}

export function useDebug({ topology, status }: Deployed) {
  const [, navigate] = useLocation();
  return useMutation({
    async mutationFn({ node: id, origin, copy }: FailedRecord) {
      const node = findNode(topology, id);
      if (!node) throw new Error(`This version has no node \`${id}\`; open an earlier one under Versions.`);
      const source = origin && upstreamOf(topology, id).find((it) => reads(it, origin.topic));
      const record = (source && (await readAt(origin, source))) ?? (await readAt(copy, source));
      if (!record) throw new Error("The record is not in any of the topology's source topics, so it cannot be opened.");
      const sample = toSample(record);
      const edit = source && draftToEdit(topology, status.version);
      const draft = edit ? withFirst(edit, { ...sample, topic: source.id }) : standIn(topology, node, sample);
      saveDraft(draft);
      navigate(draftPath(draft, id));
    },
  });
}
