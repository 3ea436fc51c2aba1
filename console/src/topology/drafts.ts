/** Drafts live in the browser, each under its own key. */

import type { Schemas } from "../api/client";
import type { TopicRecord } from "../api/records";
import { asObject, parseExact, sameJson } from "../json";
import { withoutPositions, type Topology } from "./model";

const PREFIX = "millrace.draft.";
const FORMAT = 2;

export type Sample = Schemas["EditorSample"];

export interface Draft {
  format: typeof FORMAT;
  id: string;
  savedAt: number;
  topology: Topology;
  /** Typed samples, in the order in which they run. The `topic` of each is the id of its source. */
  samples: Sample[];
  /** The deployed version that this is an edit of. */
  base?: { version: number; topology: Topology };
  /** The earlier version that it was opened from, to roll back to. */
  restores?: number;
  /** What the JSON view holds while that cannot be read as a topology. */
  unread?: string;
}

export function loadDraft(id: string): Draft | undefined {
  const stored = parseExact(localStorage.getItem(PREFIX + id) ?? "null");
  return asObject(stored).format === FORMAT ? (stored as Draft) : undefined;
}

export function listDrafts(): Draft[] {
  const ids = Object.keys(localStorage).flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
  return ids.flatMap((id) => loadDraft(id) ?? []).sort((a, b) => b.savedAt - a.savedAt);
}

export function saveDraft(draft: Draft) {
  localStorage.setItem(PREFIX + draft.id, JSON.stringify({ ...draft, savedAt: Date.now() }));
}

export const deleteDraft = (id: string) => localStorage.removeItem(PREFIX + id);

/** Calls `onSaved` whenever another tab saves this draft, until the returned function is called. */
export function watchDraft(id: string, onSaved: (draft: Draft) => void): () => void {
  const listener = ({ key }: StorageEvent) => {
    const draft = key === PREFIX + id && loadDraft(id);
    if (draft) onSaved(draft);
  };
  addEventListener("storage", listener);
  return () => removeEventListener("storage", listener);
}

export function createDraft(topology: Topology, more: Partial<Draft> = {}): Draft {
  const id = Math.random().toString(36).slice(2, 10);
  const draft: Draft = { format: FORMAT, id, savedAt: Date.now(), topology, samples: [], ...more };
  saveDraft(draft);
  return draft;
}

/** Whether an edit still says what its deployed version does, wherever its nodes lie. */
export const isUnchanged = ({ topology, base }: Draft) =>
  base !== undefined && sameJson(withoutPositions(topology), withoutPositions(base.topology));

/** The edit of this version that is under way, or a new one. */
export function draftToEdit(topology: Topology, version: number): Draft {
  const base = { version, topology };
  const resumes = (draft: Draft) =>
    !draft.restores && draft.topology.name === topology.name && sameJson(draft.base, base);
  return listDrafts().find(resumes) ?? createDraft(topology, { base });
}

export function withSamples(draft: Draft, source: string, records: Sample[]): Draft {
  const first = draft.samples.findIndex((sample) => sample.topic === source);
  const others = draft.samples.filter((sample) => sample.topic !== source);
  const own = records.map((record) => ({ ...record, topic: source }));
  return { ...draft, samples: others.toSpliced(first < 0 ? others.length : first, 0, ...own) };
}

export function draftPath(draft: Draft, node?: string): string {
  const { nodes } = draft.topology;
  if (nodes.length === 1) node ??= nodes[0]?.id;
  return `/drafts/${draft.id}` + (node ? `?node=${encodeURIComponent(node)}` : "");
}

/** A source of the topic, in the formats that its newest record has. */
export function draftFromTopic(topic: string, newest: TopicRecord | undefined): Draft {
  const id = topic.replaceAll(".", "-").slice(0, 48);
  const formats = { keyFormat: newest?.keyFormat ?? undefined, valueFormat: newest?.valueFormat ?? undefined };
  return createDraft({ name: `from-${id}`, nodes: [{ id, op: "stream", topic, ...formats }] });
}
