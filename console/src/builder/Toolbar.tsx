import { useReactFlow } from "@xyflow/react";
import {
  CircleAlert,
  CircleCheck,
  Download,
  Redo2,
  Rocket,
  Settings2,
  TriangleAlert,
  Undo2,
  Upload,
  WandSparkles,
} from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { FIT } from "../canvas/viewport";
import { downloadJson } from "../files";
import { plural } from "../format";
import type { Catalog } from "../topology/catalog";
import { isUnchanged } from "../topology/drafts";
import { chooseTopology } from "../topology/importing";
import { arranged, tidied } from "../topology/layout";
import type { Topology } from "../topology/model";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Segmented } from "../ui/parts";
import { Failure } from "../ui/states";
import { isError, useAnalysis } from "./analysis";
import { DeployDialog } from "./DeployDialog";
import { KeysButton } from "./KeysButton";
import { edit, editDraft, redo, select, undo, useBuilder } from "./store";

export const VIEWS = ["Canvas", "JSON"] as const;
export type View = (typeof VIEWS)[number];

interface Props {
  catalog: Catalog;
  view: View;
  onView: (view: View) => void;
  settingsOpen: boolean;
  onSettings: (open: boolean) => void;
}

export function Toolbar({ catalog, view, onView, settingsOpen, onSettings }: Props) {
  const { draft, past, future } = useBuilder();
  const { topology, base, restores, unread } = draft;
  const isBlank = topology.nodes.length === 0;
  const flow = useReactFlow();
  const [deploying, setDeploying] = useState(false);
  const [importError, setImportError] = useState<Error>();

  const fit = () => void flow.fitView({ ...FIT, duration: 200 });

  function load(other: Topology) {
    editDraft({ topology: arranged(other, catalog), unread: undefined });
    fit();
  }

  return (
    <header className="toolbar">
      <title>{`${topology.name} (draft) · Millrace`}</title>
      <input
        className="draft-name"
        aria-label="Topology name"
        spellCheck={false}
        value={topology.name}
        onChange={({ target }) => edit((now) => ({ ...now, name: target.value }), "name")}
      />
      {base?.topology.name === topology.name ? (
        <>
          <Link className={restores ? "badge warning" : "badge"} href={`/topologies/${topology.name}`}>
            {restores ? `Version ${restores}, in place of ${base.version}` : `Editing version ${base.version}`}
          </Link>
          {!restores && !isUnchanged(draft) && (
            <Button className="small" title="Go back to what is deployed" onClick={() => load(base.topology)}>
              Discard changes
            </Button>
          )}
        </>
      ) : (
        <span className="badge">Draft</span>
      )}
      {!isBlank && <Problems onSettings={() => onSettings(true)} />}
      <span className="grow" />
      <IconButton icon={Undo2} label="Undo" keys="Ctrl Z" disabled={past.length === 0} onClick={undo} />
      <IconButton icon={Redo2} label="Redo" keys="Ctrl Shift Z" disabled={future.length === 0} onClick={redo} />
      <IconButton
        icon={WandSparkles}
        label="Tidy"
        onClick={() => {
          edit((now) => tidied(now, catalog));
          fit();
        }}
      />
      <span className="divider" />
      <IconButton
        icon={Upload}
        label="Import a file"
        onClick={() => chooseTopology((reading) => void reading.then(load).catch(setImportError))}
      />
      <IconButton icon={Download} label="Export" onClick={() => downloadJson(`${topology.name}.json`, topology)} />
      <KeysButton />
      <span className="divider" />
      <Segmented label="View" options={VIEWS} value={view} onChange={onView} />
      <Button
        icon={Settings2}
        aria-pressed={settingsOpen}
        onClick={() => {
          select([]);
          onSettings(!settingsOpen);
        }}
      >
        Settings
      </Button>
      <Button
        tone="primary"
        icon={Rocket}
        disabled={isBlank || unread !== undefined}
        onClick={() => setDeploying(true)}
      >
        Deploy
      </Button>
      {deploying && <DeployDialog draft={draft} catalog={catalog} onClose={() => setDeploying(false)} />}
      {importError && (
        <Dialog title="The file was not imported" onClose={() => setImportError(undefined)}>
          <Failure error={importError} />
        </Dialog>
      )}
    </header>
  );
}

/** Counts the problems, and jumps to the next of each severity. */
function Problems({ onSettings }: { onSettings: () => void }) {
  const { diagnostics, isCurrent, isChecked } = useAnalysis();
  const groups = [
    { tone: "error", icon: CircleAlert, problems: diagnostics.filter(isError) },
    { tone: "warning", icon: TriangleAlert, problems: diagnostics.filter((problem) => !isError(problem)) },
  ];

  function jump(problems: typeof diagnostics) {
    const { visited } = useBuilder.getState();
    const next = problems[(problems.indexOf(visited!) + 1) % problems.length];
    useBuilder.setState({ visited: next, selected: next?.node ? [next.node] : [] });
    if (!next?.node) onSettings();
  }

  return (
    <div className="row problems" role="status" aria-label="Problems" aria-busy={!isCurrent}>
      {groups.map(
        ({ tone, icon, problems }) =>
          problems.length > 0 && (
            <Button
              key={tone}
              tone="quiet"
              className={tone}
              icon={icon}
              title={`Go to the next ${tone}`}
              onClick={() => jump(problems)}
            >
              {plural(problems.length, tone)}
            </Button>
          ),
      )}
      {!isChecked && <span className="faint">Checking…</span>}
      {isChecked && diagnostics.length === 0 && (
        <span className="row good toned">
          <CircleCheck /> No problems
        </span>
      )}
    </div>
  );
}
