import { Cpu } from "lucide-react";
import { formatExact } from "../format";
import { StateBadge, Table } from "../ui/parts";
import { Empty } from "../ui/states";
import type { Deployed } from "./TopologyPage";

export function Tasks({ status: { tasks } }: Deployed) {
  if (tasks.length === 0) {
    return (
      <Empty icon={Cpu} title="No tasks">
        <p>A topology has tasks while it is not stopped and its source topics exist.</p>
      </Empty>
    );
  }
  return (
    <div className="pane">
      <Table label="Tasks" columns={["Task", "State", "Worker", ">Lag", "Standbys", "Detail"]}>
        {tasks.map(({ id, state, worker_id, lag, standbys, restore, trace }) => (
          <tr key={id}>
            <td className="mono">{id}</td>
            <td>
              <StateBadge state={state} />
            </td>
            <td className="mono">{worker_id ?? "–"}</td>
            <td className="number">{formatExact(lag)}</td>
            <td className="muted">
              {standbys.map((it) => `${it.worker_id} (${it.lag ?? "?"} behind)`).join(", ") || "–"}
            </td>
            <td className="fill muted" title={trace ?? undefined}>
              {restore && restore.total > 0 && (
                <>
                  <progress aria-label="Restored" value={restore.done} max={restore.total} />{" "}
                  {formatExact(restore.done)} of {formatExact(restore.total)}{" "}
                </>
              )}
              {trace}
            </td>
          </tr>
        ))}
      </Table>
    </div>
  );
}
