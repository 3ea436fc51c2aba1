import type { Schemas } from "../api/client";
import { TextInput } from "../form/inputs";
import { formatLabel } from "../format";
import { asText, isObject, own, parseTyped } from "../json";
import { inputsOf, splitOutput, type TopologyNode } from "../topology/model";
import { hasSides, SIDES, type Wiring } from "../topology/wiring";
import { Select } from "../ui/parts";
import { useAnalysis } from "./analysis";
import { useBuilder } from "./store";

/** The server takes a hint as an example of the type. */
const EXAMPLES: Record<string, unknown> = {
  string: "text",
  integer: 1,
  double: 1.5,
  boolean: true,
  list: ["text"],
  object: { name: "text" },
};

function typeOfExample(example: unknown): string {
  if (example === undefined || example === null) return "";
  if (typeof example === "number") return Number.isInteger(example) ? "integer" : "double";
  return Array.isArray(example) ? "list" : isObject(example) ? "object" : typeof example;
}

/** The key and value types that reach a node, or that a source gives, and where they came from. */
export function TypeBanner({ node, wiring }: { node: TopologyNode; wiring: Wiring }) {
  const operator = wiring.catalog.operator(node.op);
  const preview = useAnalysis().preview(node.id);
  const isSource = operator?.["x-inputs"].max === 0;
  const edges = isSource ? (preview?.gives ? [preview.gives] : []) : (preview?.takes ?? []);
  return edges.map((edge, side) => (
    <section key={side} className="types" aria-label={`Types from ${edge.from}`}>
      {inputsOf(node).length > 1 && <h3>{hasSides(operator) ? `${SIDES[side]} · ${edge.from}` : edge.from}</h3>}
      <TypeRow part="key" edge={edge} isSource={isSource} />
      <TypeRow part="value" edge={edge} isSource={isSource} />
    </section>
  ));
}

function TypeRow({ part, edge, isSource }: { part: "key" | "value"; edge: Schemas["EdgeTypes"]; isSource: boolean }) {
  const [from] = splitOutput(edge.from);
  const { type, origin } = edge[part];
  const example = useBuilder((state) => own(state.hints, from)?.[part]);
  const hinted = typeOfExample(example);
  const isOpen = origin === "hint" || type === "unknown";
  const place = isSource ? (origin === "declared" ? "its format" : "its samples") : from;
  const reason = `${formatLabel(origin)} ${origin === "declared" ? "by" : "from"} ${place}`;

  const hint = (value: unknown) =>
    useBuilder.setState(({ hints }) => ({ hints: { ...hints, [from]: { ...own(hints, from), [part]: value } } }));

  return (
    <div className="type-row">
      <span className="faint">{part}</span>
      <code title={type}>{type}</code>
      <Select
        aria-label={`Hint for the ${part}`}
        disabled={!isOpen}
        title={
          isOpen ? "Tell the editor what to expect. A hint is never saved." : `${reason}, so a hint would not be used`
        }
        none={isOpen ? "Hint a type…" : reason}
        value={isOpen ? hinted : ""}
        options={isOpen ? Object.keys(EXAMPLES) : []}
        onChange={(name) => hint(EXAMPLES[name])}
      />
      {isOpen && (hinted === "object" || hinted === "list") && (
        <TextInput
          className="mono"
          aria-label={`Example of the ${part}`}
          text={asText(example)}
          onText={(text) => typeOfExample(parseTyped(text)) === hinted && hint(parseTyped(text))}
        />
      )}
    </div>
  );
}
