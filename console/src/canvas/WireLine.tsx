import { BaseEdge, getBezierPath, getSmoothStepPath, type Edge, type EdgeProps } from "@xyflow/react";
import type { Wire } from "../topology/edits";

/** `labelAt` is an end that the wire shares with no other, so that it is clear whose label it is. */
export type WireEdge = Edge<{ wire: Wire; labelAt: "source" | "target" | "middle" }, "wire">;

const LABEL_INSET = 28;

export function WireLine({ data, label, ...ends }: EdgeProps<WireEdge>) {
  const { sourceX, sourceY, targetX, targetY } = ends;
  // A curve that runs backwards would cut across the nodes between its ends.
  const runsBack = targetX < sourceX - LABEL_INSET;
  const [path, ...middle] = runsBack ? getSmoothStepPath({ ...ends, borderRadius: 12 }) : getBezierPath(ends);
  const places = { source: [sourceX + LABEL_INSET, sourceY], target: [targetX - LABEL_INSET, targetY], middle };
  const [labelX, labelY] = runsBack || !data ? middle : places[data.labelAt];
  return <BaseEdge path={path} label={label} labelX={labelX} labelY={labelY} labelShowBg={false} />;
}
