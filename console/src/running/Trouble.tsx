import { Bug } from "lucide-react";
import { formatExact } from "../format";
import { Button } from "../ui/Button";
import { Failure, Notice, Prose } from "../ui/states";
import { useDebug } from "./debug";
import type { Deployed } from "./TopologyPage";

/** Why the topology is failed or held up, and how far a restore has come. */
export function Trouble(deployed: Deployed) {
  const { state, tasks } = deployed.status;
  const trace = deployed.status.trace ?? tasks.find((task) => task.trace)?.trace;
  const { node, topic, partition, offset } = tasks.find((task) => task.failure)?.failure ?? {};
  const debug = useDebug(deployed);
  const restores = tasks.flatMap((task) => task.restore ?? []);
  const sum = (part: "done" | "total") => restores.reduce((total, restore) => total + restore[part], 0);

  const open = node && topic && typeof partition === "number" && typeof offset === "number" && (
    <Button className="small" icon={Bug} onClick={() => debug.mutate({ node, origin: { topic, partition, offset } })}>
      Open as sample
    </Button>
  );
  return (
    <>
      {trace && (
        <Notice tone={state === "FAILED" ? "error" : "warning"} action={open}>
          <Prose text={trace} />
        </Notice>
      )}
      {debug.error && <Failure error={debug.error} />}
      {restores.length > 0 && (
        <Notice tone="info" action={<progress aria-label="Restored" value={sum("done")} max={sum("total")} />}>
          Restoring state: {formatExact(sum("done"))} of {formatExact(sum("total"))} changelog records.
        </Notice>
      )}
    </>
  );
}
