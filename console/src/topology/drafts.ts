/** Drafts live in the browser, each under its own key so that two tabs do not overwrite each other's. */

import type { Schemas } from "../api/client";
import { asObject, parseExact } from "../json";
import type { Topology } from "./model";

const PREFIX = "millrace.draft.";
const FORMAT = 1;

export type Sample = Schemas["EditorSample"];

export interface Draft {
  format: typeof FORMAT;
  id: string;
  savedAt: number;
  topology: Topology;
  /** Typed samples, in the order in which they run. The `topic` of each is the id of its source. */
  samples: Sample[];
  /** The deployed version that this is an edit of. */
  base?: { name: string; version: number };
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

export function createDraft(topology: Topology, base?: Draft["base"], samples: Sample[] = []): Draft {
  const id = Math.random().toString(36).slice(2, 10);
  const draft: Draft = { format: FORMAT, id, savedAt: Date.now(), topology, samples, base };
  saveDraft(draft);
  return draft;
}

/** The edit of this version that is under way, or a new one. */
export function draftToEdit(topology: Topology, version: number): Draft {
  const started = listDrafts().find(({ base }) => base?.name === topology.name && base.version === version);
  return started ?? createDraft(topology, { name: topology.name, version });
}

export function withSamples(draft: Draft, source: string, records: Sample[]): Draft {
  const first = draft.samples.findIndex((sample) => sample.topic === source);
  const others = draft.samples.filter((sample) => sample.topic !== source);
  const own = records.map((record) => ({ ...record, topic: source }));
  return { ...draft, samples: others.toSpliced(first < 0 ? others.length : first, 0, ...own) };
}

export function draftPath(draft: Draft, node?: string): string {
  return `/drafts/${draft.id}` + (node ? `?node=${encodeURIComponent(node)}` : "");
}

export function draftFromTopic(topic: string): Draft {
  const id = topic.replaceAll(".", "-").slice(0, 48);
  return createDraft({ name: `from-${id}`, nodes: [{ id, op: "stream", topic }] });
}
