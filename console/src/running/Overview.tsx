import { Panel, ReactFlowProvider } from "@xyflow/react";
import { Fragment, useMemo, useState } from "react";
import { Link, useLocation } from "wouter";
import { useCatalog } from "../api/queries";
import { growth, nodeTotal, rate, sourcesTotal, useReadings, type Reading } from "../api/readings";
import { Canvas } from "../canvas/Canvas";
import type { Decoration } from "../canvas/NodeCard";
import { formatBytes, formatCount, formatExact, formatMillis, formatRate, formatReason } from "../format";
import { own } from "../json";
import { draftPath, draftToEdit } from "../topology/drafts";
import { arranged } from "../topology/layout";
import { findNode, inputsOf, splitOutput, type TopologyNode } from "../topology/model";
import { Wiring } from "../topology/wiring";
import { Button } from "../ui/Button";
import { Chart } from "./Chart";
import type { Deployed } from "./TopologyPage";

/** The reasons for a drop that mean the node failed on the record. */
const FAILURES = ["skipped", "dead_letter"];

const dropsOf = (readings: Reading[], id: string) => Object.entries(own(readings.at(-1)?.nodes, id)?.dropped ?? {});

export function Overview(deployed: Deployed) {
  const { topology, status } = deployed;
  const catalog = useCatalog();
  const readings = useReadings(status.name);
  const [selected, setSelected] = useState<string[]>([]);
  const wiring = useMemo(() => new Wiring(arranged(topology, catalog), catalog), [topology, catalog]);
  const opened = findNode(topology, selected[0]);

  function decorate({ id }: TopologyNode): Decoration {
    const drops = dropsOf(readings, id);
    const count = (failed: boolean) =>
      drops.reduce((sum, [reason, n]) => sum + (FAILURES.includes(reason) === failed ? n : 0), 0);
    const footer = count(false) > 0 ? `${formatCount(count(false))} dropped` : undefined;
    if (status.tasks.some((task) => task.failure?.node === id))
      return { footer, badge: { tone: "error", text: "failed", label: "Failed here" } };
    const label = `Failed on ${formatExact(count(true))} of its records`;
    return { footer, badge: count(true) > 0 ? { tone: "error", text: formatCount(count(true)), label } : undefined };
  }

  function describeWire(output: string, target: TopologyNode) {
    const [source, port] = splitOutput(output);
    // Totals are by node, so what one branch gives a node with several inputs is not known.
    const total =
      inputsOf(target).length === 1
        ? nodeTotal(target.id, "records_in")
        : port
          ? undefined
          : nodeTotal(source, "records_out");
    const perSecond = total && rate(readings, total);
    return { label: perSecond === undefined ? undefined : formatRate(perSecond), animated: Boolean(perSecond) };
  }

  function commitMillis(index: number) {
    const commits = growth(readings, (reading) => reading.commits, index);
    return commits ? (1000 * (growth(readings, (reading) => reading.commit_seconds, index) ?? 0)) / commits : undefined;
  }
  const series = (value: (index: number) => number | undefined) =>
    readings.map(({ at }, index) => ({ at, value: value(index) }));

  return (
    <>
      <div className="canvas">
        <ReactFlowProvider>
          <Canvas
            wiring={wiring}
            selected={selected}
            onSelected={setSelected}
            decorate={decorate}
            describeWire={describeWire}
            fitView
            nodesConnectable={false}
            edgesFocusable={false}
            deleteKeyCode={null}
          >
            {opened && <NodeFacts node={opened} readings={readings} {...deployed} />}
          </Canvas>
        </ReactFlowProvider>
      </div>
      <div className="charts">
        <Chart
          title="Throughput"
          format={formatRate}
          points={series((index) => rate(readings, sourcesTotal(topology), index))}
        />
        <Chart title="Lag" format={formatCount} points={series((index) => readings[index]?.lag)} />
        <Chart title="Commit time" format={formatMillis} points={series(commitMillis)} />
      </div>
    </>
  );
}

function NodeFacts({
  node: { id },
  readings,
  topology,
  status,
}: Deployed & { node: TopologyNode; readings: Reading[] }) {
  const [, navigate] = useLocation();
  const counters = own(readings.at(-1)?.nodes, id);
  const storeBytes = counters?.store_bytes ?? undefined;
  const facts = [
    ["In", formatExact(counters?.records_in ?? 0)],
    ["Out", formatExact(counters?.records_out ?? 0)],
    ...dropsOf(readings, id).map(([reason, count]) => [`Dropped: ${formatReason(reason)}`, formatExact(count)]),
    ...(storeBytes === undefined ? [] : [["On disk", formatBytes(storeBytes)]]),
  ];
  return (
    <Panel position="top-left" className="card stack node-facts" role="region" aria-label={`Node ${id}`}>
      <h2 className="clip">{id}</h2>
      <dl className="facts">
        {facts.map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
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
    </Panel>
  );
}
