import { Pause, Play, RotateCw, Square, Trash2 } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, body, type Schemas } from "../api/client";
import { named, useAdminOnly, useChange } from "../api/queries";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Labelled } from "../ui/parts";
import { Failure } from "../ui/states";

export function Lifecycle({ status: { name, state } }: { status: Schemas["TopologyStatus"] }) {
  const [deleting, setDeleting] = useState(false);
  const adminOnly = useAdminOnly();
  const change = useChange((verb: "pause" | "resume" | "stop" | "restart") =>
    body(
      verb === "restart"
        ? api.POST("/topologies/{name}/restart", named(name))
        : api.PUT(`/topologies/{name}/${verb}`, named(name)),
    ),
  );
  const isHeld = state === "PAUSED" || state === "STOPPED";
  const busy = change.isPending || state === "DELETING";
  return (
    <>
      <Button
        icon={isHeld ? Play : Pause}
        disabled={busy}
        onClick={() => change.mutate(isHeld ? "resume" : "pause")}
        {...adminOnly}
      >
        {isHeld ? "Resume" : "Pause"}
      </Button>
      <Button
        icon={RotateCw}
        disabled={busy || state === "STOPPED"}
        onClick={() => change.mutate("restart")}
        {...adminOnly}
      >
        Restart
      </Button>
      <Button icon={Square} disabled={busy || state === "STOPPED"} onClick={() => change.mutate("stop")} {...adminOnly}>
        Stop
      </Button>
      <IconButton icon={Trash2} label="Delete" onClick={() => setDeleting(true)} {...adminOnly} />
      {deleting && <DeleteDialog name={name} onClose={() => setDeleting(false)} />}
      {change.error && (
        <Dialog title={`Could not ${change.variables} ${name}`} onClose={change.reset}>
          <Failure error={change.error} />
        </Dialog>
      )}
    </>
  );
}

function DeleteDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [typed, setTyped] = useState("");
  const remove = useChange(
    () => body(api.DELETE("/topologies/{name}", named(name))),
    () => navigate("/"),
  );
  return (
    <Dialog
      title={`Delete ${name}?`}
      onClose={onClose}
      progress={remove}
      action={{ label: "Delete", danger: true, disabled: typed !== name, run: remove.mutate }}
    >
      <p>Its state, positions and internal topics are deleted for good. Its sources, sinks and dead letters stay.</p>
      <Labelled label="Type its name to confirm">
        <input placeholder={name} spellCheck={false} onChange={({ target }) => setTyped(target.value)} />
      </Labelled>
    </Dialog>
  );
}
