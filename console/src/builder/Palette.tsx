import { useReactFlow } from "@xyflow/react";
import { useRef, useState } from "react";
import { OperatorIcon } from "../canvas/icons";
import type { Operator } from "../topology/catalog";
import { findNode } from "../topology/model";
import type { Wiring } from "../topology/wiring";
import { addNext } from "./actions";
import { useBuilder } from "./store";

export const OPERATOR_DRAG = "application/x-millrace-operator";

/** Names that equal the search come first, then names that hold it, then descriptions that do. */
function matching(operators: Operator[], search: string): Operator[] {
  const wanted = search.trim().toLowerCase();
  const tests = [
    (operator: Operator) => operator.title.toLowerCase() === wanted,
    (operator: Operator) => operator.title.toLowerCase().includes(wanted),
    (operator: Operator) => operator.description?.toLowerCase().includes(wanted),
  ];
  return [...new Set(tests.flatMap((test) => operators.filter(test)))];
}

export function Palette({ wiring }: { wiring: Wiring }) {
  const [search, setSearch] = useState("");
  const palette = useRef<HTMLElement>(null);
  const flow = useReactFlow();
  const anchor = findNode(
    wiring.topology,
    useBuilder((state) => state.selected.at(-1)),
  );
  const found = matching(wiring.catalog.operators, search);

  const follows = (operator: Operator) =>
    !anchor ||
    operator["x-inputs"].max === 0 ||
    wiring.outputs(anchor).some((output) => wiring.takes(operator, output));

  function add(operator: Operator) {
    const { right, top } = palette.current!.getBoundingClientRect();
    addNext(operator, flow.screenToFlowPosition({ x: right + 40, y: top + 100 }), wiring.catalog);
    setSearch("");
  }

  return (
    <aside ref={palette} className="palette" aria-label="Operators">
      <input
        aria-label="Find an operator"
        placeholder="Add…  Ctrl K"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && search && found[0] && add(found[0])}
      />
      <div className="palette-list">
        {[...Map.groupBy(found, (operator) => (search ? "Matches" : operator["x-group"]))].map(([group, operators]) => (
          <section key={group}>
            <h3>{group}</h3>
            {operators.map((operator) => (
              <button
                key={operator.title}
                draggable
                title={operator.description}
                data-dimmed={!follows(operator)}
                onDragStart={(event) => event.dataTransfer.setData(OPERATOR_DRAG, operator.title)}
                onClick={() => add(operator)}
              >
                <OperatorIcon operator={operator} />
                {operator.title}
              </button>
            ))}
          </section>
        ))}
        {found.length === 0 && <p className="hint">No operator matches.</p>}
      </div>
    </aside>
  );
}
