/** The preview steps through the records that reach a node, and through what it gives as time passes. */

import type { Schemas } from "../api/client";
import type { Sample } from "../topology/drafts";

export type PreviewRecord = Schemas["PreviewRecord"];

export interface Step {
  /** The sample that led to it, the same at every node. */
  sample: number;
  /** Its place in `in`, which `cause` refers to. Neither this nor `record` is there when time alone moved. */
  index?: number;
  record?: PreviewRecord;
  out: PreviewRecord[];
}

/** A join has a step for each result, since each has its own partner. */
const byPair = (step: Step): Step[] =>
  step.out.length > 1 && step.out.some((result) => result.pair)
    ? step.out.map((result) => ({ ...step, out: [result] }))
    : [step];

export const fails = (step: Step) => Boolean(step.record?.error);

/** Failing records first, then in order. */
export function stepsOf(preview: Schemas["NodePreview"]): Step[] {
  const results = Map.groupBy(preview.out, (record) => record.cause ?? undefined);
  const arrivals = preview.in.map((record, index) => ({
    sample: record.sample,
    index,
    record,
    out: results.get(index) ?? [],
  }));
  const timed = Map.groupBy(preview.truncated ? [] : (results.get(undefined) ?? []), (record) => record.sample);
  return [...arrivals, ...Array.from(timed, ([sample, out]) => ({ sample, out }))]
    .flatMap(byPair)
    .sort((a, b) => Number(fails(b)) - Number(fails(a)) || a.sample - b.sample);
}

/** Where to start: on a failure, or else on a record that gives something. */
export function firstTelling(steps: Step[]): Step | undefined {
  return steps.find(fails) ?? steps.find((step) => step.out.length > 0) ?? steps[0];
}

export const ledTo = (step: Step, effect: PreviewRecord) =>
  step.index === (effect.cause ?? undefined) && (step.record !== undefined || step.sample === effect.sample);

/** A record that a source took, as a sample or a case file holds it. */
export const asSample = ({ key, value, event, timestamp, headers }: PreviewRecord): Sample => ({
  key,
  value: event ?? value,
  timestamp,
  headers: headers as Sample["headers"],
});
