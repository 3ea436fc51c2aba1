import { Handle, Position, useConnection, useUpdateNodeInternals, type Node, type NodeProps } from "@xyflow/react";
import { useEffect, useRef, type CSSProperties, type ReactNode } from "react";
import { splitOutput, type TopologyNode } from "../topology/model";
import { hasSides, LATE, SIDES, type Wiring } from "../topology/wiring";
import { OperatorIcon } from "./icons";

export interface Decoration {
  badge?: { tone: "error" | "warning"; text: string; label: string };
  /** In place of the node's summary. */
  footer?: ReactNode;
}

export type CardNode = Node<{ node: TopologyNode; wiring: Wiring; decoration: Decoration }, "card">;

/** An output's handle has the id that `from` names it by, and an input's its side, or this if it has no sides. */
export const ONLY_INPUT = "in";

export function NodeCard({ id, data: { node, wiring, decoration }, isConnectable }: NodeProps<CardNode>) {
  const operator = wiring.catalog.operator(node.op);
  const outputs = wiring.outputs(node);
  const inputs = hasSides(operator) ? SIDES : operator?.["x-inputs"].max === 0 ? [] : [ONLY_INPUT];
  const dragged = useConnection((connection) => connection.fromHandle);

  const remeasure = useUpdateNodeInternals();
  const handles = [...inputs, ...outputs].join();
  const measured = useRef(handles);
  useEffect(() => {
    // Not on mounting: the canvas would fit its view to the first node measured.
    if (measured.current !== handles) remeasure(id);
    measured.current = handles;
  }, [id, handles, remeasure]);

  const sideOf = (handle: string | null | undefined) => Math.max(0, SIDES.indexOf(handle ?? ""));
  const fits = (type: "source" | "target", handle: string) => {
    if (!dragged || dragged.type === type) return false;
    return type === "target"
      ? wiring.canConnect(dragged.id ?? "", id, sideOf(handle))
      : wiring.canConnect(handle, dragged.nodeId, sideOf(dragged.id));
  };
  const port = (type: "source" | "target", handle: string, position: Position, style?: CSSProperties) => (
    <Handle
      key={handle}
      id={handle}
      type={type}
      position={position}
      style={style}
      isConnectable={isConnectable}
      className={fits(type, handle) ? "offered" : undefined}
      title={type === "source" ? `${handle}: ${wiring.kinds(handle).join(" or ")}` : `${handle} input`}
    />
  );
  const offered = inputs.some((input) => fits("target", input)) || outputs.some((output) => fits("source", output));
  const { badge, footer } = decoration;

  return (
    <div className="node" data-tone={badge?.tone} data-dimmed={Boolean(dragged) && dragged?.nodeId !== id && !offered}>
      <div className="node-main">
        <div className="row">
          <OperatorIcon operator={operator} />
          <strong className="clip grow" title={id}>
            {id}
          </strong>
          {id !== node.op && <span className="node-op">{node.op}</span>}
        </div>
        <div className={footer ? "node-summary live clip" : "node-summary clip"}>
          {footer ?? (wiring.catalog.summary(node) || wiring.kinds(id).join(" or "))}
        </div>
        {!footer && <div className="node-kind clip">{node.op}</div>}
        {inputs.map((input, side) =>
          port("target", input, Position.Left, inputs.length > 1 ? { top: `${30 + 40 * side}%` } : undefined),
        )}
        {outputs.includes(id) && port("source", id, Position.Right)}
      </div>
      {outputs
        .filter((output) => output !== id)
        .map((output) => {
          const name = splitOutput(output)[1];
          const isLate = name === LATE && outputs.includes(id);
          return (
            <div key={output} className={isLate ? "node-late" : "node-branch"}>
              <span className="clip">{name}</span>
              {port("source", output, isLate ? Position.Bottom : Position.Right)}
            </div>
          );
        })}
      {badge && (
        <span className={`node-badge ${badge.tone}`} role="img" aria-label={badge.label} title={badge.label}>
          {badge.text}
        </span>
      )}
    </div>
  );
}
