import type { Schemas } from "../api/client";
import { formatLabel } from "../format";
import { sameJson } from "../json";
import { inputsOf, type TopologyNode } from "../topology/model";
import { SIDES } from "../topology/wiring";
import { JsonText } from "../ui/JsonText";
import { Lane, RecordView } from "./lanes";
import type { PreviewRecord, Step } from "./steps";

const MAX_LISTED_KEYS = 8;

interface Props {
  node: TopologyNode;
  preview: Schemas["NodePreview"];
  step: Step;
}

/** Both sides of a join, with the values that the server says its joiner was given. */
export function JoinLanes({ node, preview, step }: Props) {
  return SIDES.map((side, number) => (
    <Lane key={side} title={formatLabel(side)} note={inputsOf(node)[number]}>
      <Side side={side as "left" | "right"} node={node} preview={preview} step={step} />
    </Lane>
  ));
}

function Side({ side, node, preview, step: { record, index, out } }: Props & { side: "left" | "right" }) {
  const [result] = out;
  const pair = record?.pair ?? result?.pair;
  const earlier = preview.in.slice(0, index).filter((other) => other.input === side);
  const arrived = record?.input === side ? record : undefined;
  if (!pair) return arrived ? <RecordView record={arrived} /> : <Unpaired records={earlier} />;

  const value = pair[side];
  // The server names values. The record is shown too where only one can have brought that value.
  const isFoundByKey = side === "left" || (node.lookupKey ?? node.foreignKey) === undefined;
  const fits = (other: PreviewRecord) =>
    sameJson(other.value, value) && (!isFoundByKey || sameJson(other.key, (result ?? record)?.key));
  if (arrived && fits(arrived)) return <RecordView record={arrived} />;
  const [partner, rival] = earlier.filter(fits);
  return (
    <>
      {value === null ? (
        <p className="muted">
          No partner, so <code>#{side}Value</code> is null.
        </p>
      ) : partner && !rival ? (
        <RecordView record={partner} />
      ) : (
        <dl className="facts">
          <dt>value</dt>
          <dd>
            <JsonText value={value} block />
          </dd>
        </dl>
      )}
      {arrived && (
        <div className="record" data-faded>
          <p className="hint">The result was given when this came:</p>
          <RecordView record={arrived} />
        </div>
      )}
    </>
  );
}

function Unpaired({ records }: { records: PreviewRecord[] }) {
  const keys = [...new Map(records.map(({ key }) => [JSON.stringify(key), key])).values()];
  if (keys.length === 0) return <p className="muted">Nothing has come by this side yet.</p>;
  return (
    <>
      <p className="muted">Nothing was paired with the record. The latest keys here:</p>
      {keys.slice(-MAX_LISTED_KEYS).map((key, place) => (
        <JsonText key={place} value={key} />
      ))}
    </>
  );
}
