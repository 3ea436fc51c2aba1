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
import { FIT } from "../canvas/Canvas";
import { chooseFile, downloadJson } from "../files";
import { plural } from "../format";
import type { Catalog } from "../topology/catalog";
import { arranged, tidied } from "../topology/layout";
import { readTopology } from "../topology/model";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Segmented } from "../ui/parts";
import { Failure } from "../ui/states";
import { isError, useAnalysis } from "./analysis";
import { DeployDialog } from "./DeployDialog";
import { edit, redo, select, undo, useBuilder } from "./store";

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
  const { topology, base } = draft;
  const flow = useReactFlow();
  const [deploying, setDeploying] = useState(false);
  const [importError, setImportError] = useState<Error>();

  const fit = () => void flow.fitView({ ...FIT, duration: 200 });

  async function importFile(file: File) {
    const imported = arranged(readTopology(await file.text()), catalog);
    edit(() => imported);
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
      {base?.name === topology.name ? (
        <Link className="badge" href={`/topologies/${base.name}`}>
          Editing version {base.version}
        </Link>
      ) : (
        <span className="badge">Draft</span>
      )}
      <Problems onSettings={() => onSettings(true)} />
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
        onClick={() => chooseFile(".json,.jsonc", (file) => void importFile(file).catch(setImportError))}
      />
      <IconButton icon={Download} label="Export" onClick={() => downloadJson(`${topology.name}.json`, topology)} />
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
      <Button tone="primary" icon={Rocket} onClick={() => setDeploying(true)}>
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
