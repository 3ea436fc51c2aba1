import { X } from "lucide-react";
import { Fragment } from "react";
import { Link, useLocation } from "wouter";
import { useCatalog } from "../api/queries";
import { dropsOf, type Reading } from "../api/readings";
import { OperatorIcon } from "../canvas/icons";
import { formatBytes, formatExact, formatLabel, formatReason } from "../format";
import { own } from "../json";
import { draftPath, draftToEdit } from "../topology/drafts";
import type { TopologyNode } from "../topology/model";
import { Button, IconButton } from "../ui/Button";
import { JsonText } from "../ui/JsonText";
import { Prose } from "../ui/states";
import { clocksOf, formatClock } from "./Clocks";
import type { Deployed } from "./TopologyPage";

interface Props extends Deployed {
  node: TopologyNode;
  readings: Reading[];
  onClose: () => void;
}

/** A running node's totals, its slowest clock, and what it was told to do. */
export function NodeFacts({ node, readings, topology, status, onClose }: Props) {
  const { id, op } = node;
  const [, navigate] = useLocation();
  const operator = useCatalog().operator(op);
  const counters = own(readings.at(-1)?.nodes, id);
  const storeBytes = counters?.store_bytes ?? undefined;
  const totals = [
    ["In", formatExact(counters?.records_in ?? 0)],
    ["Out", formatExact(counters?.records_out ?? 0)],
    ...Object.entries(counters?.branches ?? {}).map(([branch, count]) => [`Out: ${branch}`, formatExact(count)]),
    ...dropsOf(readings, id).map(([reason, count]) => [`Dropped: ${formatReason(reason)}`, formatExact(count)]),
    ...(storeBytes === undefined ? [] : [["On disk", formatBytes(storeBytes)]]),
  ];
  const clocks = clocksOf(status).filter((clock) => clock.node === id);
  // A partition that has had no record has no time, and holds no result back.
  const slowest = clocks.find((clock) => typeof clock.time === "number") ?? clocks[0];
  const fields = Object.entries(node).filter(([name]) => !["id", "op", "from", "ui"].includes(name));

  return (
    <aside className="node-facts" aria-label={`Node ${id}`}>
      <header className="panel-header">
        <OperatorIcon operator={operator} />
        <h2 className="clip">{id}</h2>
        <span className="hint grow">{op}</span>
        <IconButton icon={X} label="Close the panel" onClick={onClose} />
      </header>
      <div className="stack">
        <dl className="facts totals">
          {totals.map(([name, value]) => (
            <Fragment key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </Fragment>
          ))}
          {slowest && (
            <>
              <dt>
                <Link href={`/topologies/${status.name}/clocks`}>{clocks.length > 1 ? "Slowest clock" : "Clock"}</Link>
              </dt>
              <dd>{formatClock(slowest.time)}</dd>
            </>
          )}
          {slowest?.waiting_for && (
            <>
              <dt>Waits for</dt>
              <dd>
                <Prose text={slowest.waiting_for} />
              </dd>
            </>
          )}
        </dl>
        <div className="row">
          <Button className="small" onClick={() => navigate(draftPath(draftToEdit(topology, status.version), id))}>
            Edit this node
          </Button>
          {storeBytes !== undefined && (
            <Link className="button small" href={`/topologies/${status.name}/stores?store=${id}`}>
              Browse its store
            </Link>
          )}
        </div>
        {fields.map(([name, value]) => (
          <div key={name} className="field">
            <span className="hint">{formatLabel(name)}</span>
            {typeof value === "string" ? <code>{value}</code> : <JsonText value={value} />}
          </div>
        ))}
      </div>
    </aside>
  );
}
