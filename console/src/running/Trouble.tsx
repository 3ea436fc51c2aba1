import { Bug, SkipForward } from "lucide-react";
import { useState } from "react";
import { api, body } from "../api/client";
import { named, useAdminOnly, useChange } from "../api/queries";
import { formatExact } from "../format";
import { reads } from "../topology/model";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Failure, Notice, Prose } from "../ui/states";
import { useDebug, type Place } from "./debug";
import type { Deployed } from "./TopologyPage";

/** The source record that stopped a topology. One that failed after a re-key lies in an internal topic instead. */
function culpritOf({ status, topology }: Deployed): { node: string; origin: Place } | undefined {
  const { node, topic, partition, offset } = status.tasks.find((task) => task.failure)?.failure ?? {};
  const isPlaced = node && topic && typeof partition === "number" && typeof offset === "number";
  return isPlaced && topology.nodes.some((source) => reads(source, topic))
    ? { node, origin: { topic, partition, offset } }
    : undefined;
}

/** Why the topology is failed or held up, and how far a restore has come. */
export function Trouble(deployed: Deployed) {
  const { name, state, tasks } = deployed.status;
  const trace = deployed.status.trace ?? tasks.find((task) => task.trace)?.trace;
  const culprit = culpritOf(deployed);
  const debug = useDebug(deployed);
  const adminOnly = useAdminOnly();
  const [skipping, setSkipping] = useState<Place>();
  const restores = tasks.flatMap((task) => task.restore ?? []);
  const sum = (part: "done" | "total") => restores.reduce((total, restore) => total + restore[part], 0);

  const actions = culprit && (
    <>
      <Button className="small" icon={Bug} onClick={() => debug.mutate(culprit)}>
        Open as sample
      </Button>
      <Button className="small" icon={SkipForward} onClick={() => setSkipping(culprit.origin)} {...adminOnly}>
        Skip the record
      </Button>
    </>
  );
  return (
    <>
      {trace && (
        <Notice tone={state === "FAILED" ? "error" : "warning"} action={actions}>
          <Prose text={trace} />
        </Notice>
      )}
      {debug.error && <Failure error={debug.error} />}
      {sum("total") > 0 && (
        <Notice tone="info" action={<progress aria-label="Restored" value={sum("done")} max={sum("total")} />}>
          Restoring state: {formatExact(sum("done"))} of {formatExact(sum("total"))} changelog records.
        </Notice>
      )}
      {skipping && <SkipDialog name={name} place={skipping} onClose={() => setSkipping(undefined)} />}
    </>
  );
}

function SkipDialog({ name, place, onClose }: { name: string; place: Place; onClose: () => void }) {
  const { topic, partition, offset } = place;
  const skip = useChange(async () => {
    await body(api.PUT("/topologies/{name}/stop", named(name)));
    const offsets = [{ topic, partition, to: { past: offset } }];
    await body(api.PATCH("/topologies/{name}/offsets", { ...named(name), body: { offsets } }));
    await body(api.PUT("/topologies/{name}/resume", named(name)));
  }, onClose);
  return (
    <Dialog
      title="Skip the record?"
      onClose={onClose}
      progress={skip}
      action={{ label: "Skip", danger: true, run: skip.mutate }}
    >
      <p>
        <b>{name}</b> is stopped, moved past offset {offset} of <code>{topic}</code>, partition {partition}, and
        resumed. It never processes that record. Its state is kept.
      </p>
    </Dialog>
  );
}
