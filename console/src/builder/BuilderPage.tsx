import { ReactFlowProvider } from "@xyflow/react";
import { FileQuestionMark } from "lucide-react";
import { lazy, Suspense, useEffect, useLayoutEffect, useMemo, useState } from "react";
import { Group, Panel, Separator } from "react-resizable-panels";
import { Link } from "wouter";
import { useCatalog } from "../api/queries";
import { PreviewPanel } from "../preview/PreviewPanel";
import type { Catalog } from "../topology/catalog";
import { loadDraft, watchDraft } from "../topology/drafts";
import { arranged } from "../topology/layout";
import { findNode } from "../topology/model";
import { Wiring } from "../topology/wiring";
import { Button } from "../ui/Button";
import { Empty, Failure, Loading, Notice } from "../ui/states";
import { AnalysisContext, useAnalysisOf } from "./analysis";
import { BuilderCanvas } from "./BuilderCanvas";
import { NodeDrawer, SettingsDrawer } from "./Drawer";
import { Palette } from "./Palette";
import { useShortcuts } from "./shortcuts";
import { adopt, editDraft, initialState, useBuilder } from "./store";
import { Toolbar, type View } from "./Toolbar";
import "./builder.css";

const JsonView = lazy(() => import("../monaco/JsonView"));

export default function BuilderPage({ id }: { id: string }) {
  const catalog = useCatalog();
  const [stored] = useState(() => loadDraft(id));
  const isOpen = useBuilder((state) => state?.draft.id === id);

  useLayoutEffect(() => {
    if (!stored) return;
    const node = findNode(stored.topology, new URLSearchParams(location.search).get("node") ?? undefined);
    const draft = { ...stored, topology: arranged(stored.topology, catalog) };
    useBuilder.setState(initialState(draft, node ? [node.id] : []), true);
  }, [stored, catalog]);

  useEffect(
    () => watchDraft(id, (saved) => adopt({ ...saved, topology: arranged(saved.topology, catalog) })),
    [id, catalog],
  );

  if (!stored) {
    return (
      <Empty icon={FileQuestionMark} title="There is no such draft">
        <p>A draft stays in the browser where it was made, until it is deployed or deleted.</p>
        <Link href="/new">Start a new topology</Link>
      </Empty>
    );
  }
  return <ReactFlowProvider>{isOpen && <Builder catalog={catalog} />}</ReactFlowProvider>;
}

function Builder({ catalog }: { catalog: Catalog }) {
  const { draft, selected, unsaved } = useBuilder();
  const [view, setView] = useState<View>("Canvas");
  const [settingsWanted, setSettingsWanted] = useState(false);
  const wiring = useMemo(() => new Wiring(draft.topology, catalog), [draft.topology, catalog]);
  const node = findNode(draft.topology, selected.length === 1 ? selected[0] : undefined);
  const settingsOpen = settingsWanted && !node;
  const analysis = useAnalysisOf(node?.id);
  useShortcuts(catalog);

  return (
    <AnalysisContext value={analysis}>
      <Toolbar
        catalog={catalog}
        view={view}
        onView={setView}
        settingsOpen={settingsOpen}
        onSettings={setSettingsWanted}
      />
      {unsaved && <Notice tone="error">{unsaved}</Notice>}
      {draft.unread !== undefined && view === "Canvas" && (
        <Notice
          tone="warning"
          action={
            <Button className="small" onClick={() => editDraft({ unread: undefined })}>
              Discard the text
            </Button>
          }
        >
          The JSON view holds text that cannot be read yet. Mend it there, or discard it, before you deploy.
        </Notice>
      )}
      {analysis.error && <Failure error={analysis.error} />}
      <Group className="builder">
        <Panel id="work" minSize={360}>
          <Group orientation="vertical">
            <Panel id="drawing" minSize={140} className="drawing">
              {view === "JSON" ? (
                <Suspense fallback={<Loading what="the editor" />}>
                  <JsonView catalog={catalog} />
                </Suspense>
              ) : (
                <>
                  <Palette wiring={wiring} />
                  <BuilderCanvas wiring={wiring} />
                </>
              )}
            </Panel>
            {node && (
              <>
                <Separator className="splitter" aria-label="Resize the preview" />
                <Panel id="preview" defaultSize="42%" minSize={120}>
                  <PreviewPanel node={node} wiring={wiring} />
                </Panel>
              </>
            )}
          </Group>
        </Panel>
        {(node ?? settingsOpen) && (
          <>
            <Separator className="splitter" aria-label="Resize the drawer" />
            <Panel id="drawer" defaultSize="33%" minSize={340}>
              {node ? (
                <NodeDrawer node={node} wiring={wiring} />
              ) : (
                <SettingsDrawer wiring={wiring} onClose={() => setSettingsWanted(false)} />
              )}
            </Panel>
          </>
        )}
      </Group>
    </AnalysisContext>
  );
}
