import { Problems } from "../form/Problems";
import { formatLabel } from "../format";
import type { Path } from "../json";
import type { Operator } from "../topology/catalog";
import { connect, remove } from "../topology/edits";
import { inputsOf, type TopologyNode } from "../topology/model";
import { hasSides, SIDES, type Wiring } from "../topology/wiring";
import { Select } from "../ui/parts";
import { edit } from "./store";

interface Props {
  node: TopologyNode;
  operator: Operator;
  wiring: Wiring;
  path: Path;
}

/** Wiring without the mouse. */
export function InputPickers({ node, operator, wiring, path }: Props) {
  const { topology, catalog } = wiring;
  const { max } = operator["x-inputs"];
  const inputs = inputsOf(node);
  const outputs = topology.nodes.flatMap((other) => wiring.outputs(other));
  const labels = hasSides(operator)
    ? SIDES.map(formatLabel)
    : Array.from({ length: Math.min(max, inputs.length + 1) }, (_, side) => (max > 1 ? `Input ${side + 1}` : "Input"));

  const wire = (side: number, output: string) =>
    edit((now) =>
      output ? connect(now, output, node.id, side, catalog) : remove(now, [], [{ target: node.id, side }], catalog),
    );

  return (
    <>
      {labels.map((label, side) => (
        <label key={label} className="field inline">
          <span className="field-label">{label}</span>
          <Select
            aria-label={label}
            none="Not connected"
            value={inputs[side] ?? ""}
            options={outputs.filter((output) => wiring.canConnect(output, node.id, side))}
            onChange={(output) => wire(side, output)}
          />
        </label>
      ))}
      <Problems path={path} deep />
    </>
  );
}
