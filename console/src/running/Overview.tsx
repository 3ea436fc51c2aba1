import { ReactFlowProvider } from "@xyflow/react";
import { useMemo, useState } from "react";
import { useCatalog } from "../api/queries";
import { dropsOf, growth, outputTotal, rate, sourcesTotal, useReadings } from "../api/readings";
import { Canvas } from "../canvas/Canvas";
import type { Decoration } from "../canvas/NodeCard";
import { formatCount, formatExact, formatMillis, formatRate } from "../format";
import { arranged } from "../topology/layout";
import { findNode, type TopologyNode } from "../topology/model";
import { Wiring } from "../topology/wiring";
import { Chart } from "./Chart";
import { NodeFacts } from "./NodeFacts";
import type { Deployed } from "./TopologyPage";

/** The reasons for a drop that mean the node failed on the record. */
const FAILURES = ["skipped", "dead_letter"];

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

  function describeWire(output: string) {
    const perSecond = rate(readings, outputTotal(output));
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
      <div className="overview">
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
            />
          </ReactFlowProvider>
        </div>
        {opened && <NodeFacts node={opened} readings={readings} onClose={() => setSelected([])} {...deployed} />}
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
