import { Clock } from "lucide-react";
import type { Schemas } from "../api/client";
import { useStatus } from "../api/queries";
import { formatExact, formatSpan, formatTime } from "../format";
import { asObject } from "../json";
import { Table } from "../ui/parts";
import { Empty, Prose } from "../ui/states";
import type { Deployed } from "./TopologyPage";

/** Every clock of every task, by node, the slowest first. */
export function clocksOf({ tasks }: Schemas["TopologyStatus"]) {
  const clocks = tasks.flatMap((task) => task.clocks?.map((clock) => ({ ...clock, task })) ?? []);
  const byNode = Map.groupBy(clocks, (clock) => clock.node);
  return [...byNode.values()].flatMap((ofNode) => ofNode.sort((a, b) => (a.time ?? 0) - (b.time ?? 0)));
}

export const formatClock = (time: number | null | undefined) => formatTime(time).replace(/\.\d+$/, "") || "Not started";

export function Clocks({ status, topology }: Deployed) {
  const now = useStatus(status.name).dataUpdatedAt;
  const clocks = clocksOf(status);
  if (clocks.length === 0) {
    return (
      <Empty icon={Clock} title="No clocks">
        <p>A running task has one for each node that goes by event time, such as a window or a join of streams.</p>
      </Empty>
    );
  }
  const otherwise = asObject(topology.config).idleTimeout ? "a later record, or `idleTimeout`" : "a later record";
  return (
    <div className="pane">
      <p className="muted">
        A window closes when its node’s clock is <code>grace</code> past its end. Only records move a clock, unless{" "}
        <code>idleTimeout</code> is set.
      </p>
      <Table label="Clocks" columns={["Node", "Task", "Event time (UTC)", ">Behind now", ">Task’s lag", "Waits for"]}>
        {clocks.map(({ node, task, time, waiting_for }, row) => (
          <tr key={row}>
            <td>
              <b>{node}</b>
            </td>
            <td className="mono">{task.id}</td>
            <td className="time">{formatClock(time)}</td>
            <td className="number">{typeof time === "number" ? formatSpan(now - time) : "–"}</td>
            <td className="number">{formatExact(task.lag)}</td>
            <td className={waiting_for ? "fill" : "fill muted"}>
              <Prose text={waiting_for ?? (task.lag > 0 ? "records not yet read" : otherwise)} />
            </td>
          </tr>
        ))}
      </Table>
    </div>
  );
}
