import { useReactFlow } from "@xyflow/react";
import { useRef, useState } from "react";
import { OperatorIcon } from "../canvas/icons";
import type { Operator } from "../topology/catalog";
import { findNode } from "../topology/model";
import type { Wiring } from "../topology/wiring";
import { addNext } from "./actions";
import { select, useBuilder } from "./store";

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
  const wanted = search.trim().toLowerCase();
  const nodes = wanted ? wiring.topology.nodes.filter(({ id }) => id.toLowerCase().includes(wanted)) : [];
  // An operator's name means the operator; a node's goes before a word in some operator's description.
  const nodesFirst = nodes.length > 0 && !found[0]?.title.toLowerCase().includes(wanted);

  const follows = (operator: Operator) =>
    !anchor ||
    operator["x-inputs"].max === 0 ||
    wiring.outputs(anchor).some((output) => wiring.takes(operator, output));

  function add(operator: Operator) {
    const { right, top } = palette.current!.getBoundingClientRect();
    addNext(operator, flow.screenToFlowPosition({ x: right + 40, y: top + 100 }), wiring.catalog);
    setSearch("");
  }

  function goTo(id: string) {
    select([id]);
    setSearch("");
    document
      .querySelector<HTMLElement>(`.react-flow__node[data-id="${CSS.escape(id)}"]`)
      ?.focus({ preventScroll: true });
  }

  function takeFirst() {
    if (nodesFirst) goTo((nodes.find(({ id }) => id.toLowerCase() === wanted) ?? nodes[0]!).id);
    else if (wanted && found[0]) add(found[0]);
  }

  const goToSection = nodes.length > 0 && (
    <section>
      <h3>Go to</h3>
      {nodes.map(({ id, op }) => (
        <button key={id} onClick={() => goTo(id)}>
          <OperatorIcon operator={wiring.catalog.operator(op)} />
          <span className="clip">{id}</span>
        </button>
      ))}
    </section>
  );

  return (
    <aside ref={palette} className="palette" aria-label="Operators">
      <input
        aria-label="Find an operator or a node"
        placeholder="Add or find… Ctrl K"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && takeFirst()}
      />
      <div className="palette-list">
        {nodesFirst && goToSection}
        {[...Map.groupBy(found, (operator) => (search ? "Add" : operator["x-group"]))].map(([group, operators]) => (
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
        {!nodesFirst && goToSection}
        {found.length + nodes.length === 0 && <p className="hint">No operator or node matches.</p>}
      </div>
    </aside>
  );
}
