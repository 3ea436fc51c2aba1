import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";
import { api, body, POLL_MS, type Schemas } from "../api/client";
import { named, useAdminOnly, useChange } from "../api/queries";
import { formatExact } from "../format";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Labelled, Segmented, Table } from "../ui/parts";
import { Loaded, Notice, Prose } from "../ui/states";
import type { Deployed } from "./TopologyPage";

/** One partition, or with neither member all of them. */
type Scope = Omit<Schemas["OffsetChange"], "to">;

export function Offsets({ status: { name, state } }: Deployed) {
  const [moving, setMoving] = useState<Scope>();
  const [outcome, setOutcome] = useState<string | null>();
  const offsets = useQuery({
    queryKey: ["offsets", name],
    queryFn: () => body(api.GET("/topologies/{name}/offsets", named(name))),
    refetchInterval: POLL_MS,
  });
  const allowed = { disabled: state !== "STOPPED", ...useAdminOnly() };
  return (
    <div className="pane">
      <div className="row">
        <p className="muted grow">
          The next offset that it reads in each partition. {state !== "STOPPED" && "Stop the topology to move them."}
        </p>
        <Button onClick={() => setMoving({})} {...allowed}>
          Move all
        </Button>
      </div>
      {outcome && state === "STOPPED" && (
        <Notice tone="info">
          <Prose text={outcome} />
        </Notice>
      )}
      <Loaded query={offsets} what="the offsets">
        {({ offsets }) => (
          <Table label="Offsets" columns={["Topic", ">Partition", ">Start", ">Position", ">End", ">Lag", " "]}>
            {offsets.map(({ topic, partition, start, offset, end }) => (
              <tr key={`${topic}/${partition}`}>
                <td className="fill">
                  <Link href={`/topics/${topic}`}>{topic}</Link>
                </td>
                {[partition, start, offset, end, Math.max(0, end - offset)].map((number, column) => (
                  <td key={column} className="number">
                    {formatExact(number)}
                  </td>
                ))}
                <td>
                  <Button className="small" onClick={() => setMoving({ topic, partition })} {...allowed}>
                    Move
                  </Button>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      {moving && <MoveDialog name={name} scope={moving} onMoved={setOutcome} onClose={() => setMoving(undefined)} />}
    </div>
  );
}

const TARGETS = ["Start", "End", "Time", "Offset"] as const;

interface MoveProps {
  name: string;
  scope: Scope;
  /** Hears what the move means for state. */
  onMoved: (message: Schemas["Offsets"]["message"]) => void;
  onClose: () => void;
}

function MoveDialog({ name, scope, onMoved, onClose }: MoveProps) {
  const [target, setTarget] = useState<(typeof TARGETS)[number]>("Start");
  const [number, setNumber] = useState(0);
  const [resetState, setResetState] = useState(false);
  const targets = {
    Start: "earliest",
    End: "latest",
    Time: { timestamp: number },
    Offset: { offset: number },
  } as const;
  const move = useChange(
    () =>
      body(
        api.PATCH("/topologies/{name}/offsets", {
          ...named(name),
          body: {
            offsets: [{ ...scope, to: targets[target] }],
            reset_state: resetState,
          } satisfies Schemas["MoveOffsets"],
        }),
      ),
    ({ message }) => {
      onMoved(message);
      onClose();
    },
  );
  return (
    <Dialog
      title={scope.topic ? `Move ${scope.topic}, partition ${scope.partition}` : "Move every partition"}
      onClose={onClose}
      progress={move}
      action={{ label: "Move", danger: resetState, run: move.mutate }}
    >
      <div>
        <Segmented
          label="Move to"
          options={scope.topic ? TARGETS : TARGETS.slice(0, -1)}
          value={target}
          onChange={setTarget}
        />
      </div>
      {(target === "Time" || target === "Offset") && (
        <Labelled key={target} label={target === "Time" ? "Time (UTC)" : "Offset"}>
          <input
            required
            type={target === "Time" ? "datetime-local" : "number"}
            onChange={(event) => setNumber(event.target.valueAsNumber)}
          />
        </Labelled>
      )}
      <label className="row">
        <input type="checkbox" onChange={(event) => setResetState(event.target.checked)} /> Empty every store too
      </label>
      <p className="hint">Otherwise state is kept, so records that are read again count again.</p>
    </Dialog>
  );
}
