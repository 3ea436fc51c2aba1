/** The preview steps through the records that reach a node. */

import type { Schemas } from "../api/client";

export type PreviewRecord = Schemas["PreviewRecord"];

export interface Step {
  /** Its place in `in`, which `cause` refers to. */
  index: number;
  record: PreviewRecord;
  out: PreviewRecord[];
}

/** Failing records first, then in order. A source takes nothing, so its steps are what it gives. */
export function stepsOf(preview: Schemas["NodePreview"]): Step[] {
  if (preview.in.length === 0) return preview.out.map((record, index) => ({ index, record, out: [record] }));
  const results = Map.groupBy(preview.out, (record) => record.cause);
  const steps = preview.in.map((record, index) => ({ index, record, out: results.get(index) ?? [] }));
  return steps.toSorted((a, b) => Number(Boolean(b.record.error)) - Number(Boolean(a.record.error)));
}

/** Where to start: on a failure, or else on a record that gives something. */
export function firstTelling(steps: Step[]): Step | undefined {
  return steps.find((step) => step.record.error) ?? steps.find((step) => step.out.length > 0) ?? steps[0];
}
