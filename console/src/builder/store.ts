/** The draft that is open, with its history. Every change is saved at once. */

import { create } from "zustand";
import type { Diagnostic, Schemas } from "../api/client";
import type { EditorRequest } from "../api/editor";
import { setAt, type Path } from "../json";
import { saveDraft, withSamples, type Draft, type Sample } from "../topology/drafts";
import { findNode, withoutPositions, type Topology } from "../topology/model";

const MAX_UNDO_STEPS = 200;
/** Changes to one field that come closer together than this are one step. */
const SAME_STEP_MS = 1000;

interface BuilderState {
  draft: Draft;
  past: Draft[];
  future: Draft[];
  lastEdit?: { what: string; at: number };
  selected: string[];
  hints: Record<string, Schemas["EditorHint"]>;
  resample: number;
  /** The sample that the preview shows, the same at every node. */
  sample?: number;
  /** The problem that was last jumped to. */
  visited?: Diagnostic;
  /** Why the browser could not keep the draft. */
  unsaved?: string;
}

export function initialState(draft: Draft, selected: string[]): BuilderState {
  return { draft, past: [], future: [], selected, hints: {}, resample: 0 };
}

/** Undefined until `BuilderPage` opens a draft, which it does before it renders anything that reads this. */
export const useBuilder = create<BuilderState>(() => undefined as unknown as BuilderState);

export const useTopology = () => useBuilder((state) => state.draft.topology);
export const currentTopology = () => useBuilder.getState().draft.topology;

function show(draft: Draft, history: Pick<BuilderState, "past" | "future" | "lastEdit">) {
  let unsaved: string | undefined;
  try {
    saveDraft(draft);
  } catch {
    unsaved = "The browser's storage is full, so this draft is not being kept. Export it, or delete other drafts.";
  }
  const selected = useBuilder.getState().selected.filter((id) => findNode(draft.topology, id));
  useBuilder.setState({ draft, selected, unsaved, ...history });
}

/** `what` names a run of changes, such as typing in one field, that undo takes back together. */
export function editDraft(change: Partial<Draft>, what?: string) {
  const { draft, past, lastEdit } = useBuilder.getState();
  const at = Date.now();
  const continues = lastEdit !== undefined && lastEdit.what === what && at - lastEdit.at < SAME_STEP_MS;
  show(
    { ...draft, ...change },
    {
      past: continues ? past : [...past.slice(1 - MAX_UNDO_STEPS), draft],
      future: [],
      lastEdit: what ? { what, at } : undefined,
    },
  );
}

/** Takes what another tab made of the draft, as a step that undo takes back. */
export function adopt(saved: Draft) {
  const { draft, past, selected } = useBuilder.getState();
  useBuilder.setState({
    draft: saved,
    past: [...past.slice(1 - MAX_UNDO_STEPS), draft],
    future: [],
    lastEdit: undefined,
    selected: selected.filter((id) => findNode(saved.topology, id)),
  });
}

export function edit(change: (topology: Topology) => Topology, what?: string) {
  editDraft({ topology: change(currentTopology()) }, what);
}

export function setField(path: Path, value: unknown) {
  edit((topology) => setAt(topology, path, value) as Topology, path.join("/"));
}

export function setSamples(source: string, records: Sample[]) {
  editDraft(withSamples(useBuilder.getState().draft, source, records));
  useBuilder.setState({ sample: undefined });
}

export function undo() {
  const { draft, past, future } = useBuilder.getState();
  const earlier = past.at(-1);
  if (earlier) show(earlier, { past: past.slice(0, -1), future: [draft, ...future], lastEdit: undefined });
}

export function redo() {
  const { draft, past, future } = useBuilder.getState();
  if (future[0]) show(future[0], { past: [...past, draft], future: future.slice(1), lastEdit: undefined });
}

export const select = (selected: string[]) => useBuilder.setState({ selected });

/** What every request to the editor carries. Positions are left out, so that moving a node asks nothing. */
export function editorRequest({ draft, hints, resample } = useBuilder.getState()): EditorRequest {
  const samples = draft.samples.filter(({ topic }) => findNode(draft.topology, topic ?? undefined));
  return { topology: withoutPositions(draft.topology), samples, hints, resample };
}
