import { Copy, Trash2, X } from "lucide-react";
import type { ReactNode } from "react";
import { OperatorIcon } from "../canvas/icons";
import { NameInput } from "../form/inputs";
import { ObjectFields } from "../form/SchemaForm";
import { Problems } from "../form/Problems";
import { isObject } from "../json";
import { remove } from "../topology/edits";
import type { TopologyNode } from "../topology/model";
import type { Wiring } from "../topology/wiring";
import { IconButton } from "../ui/Button";
import { Prose } from "../ui/states";
import { paste, rename, selectionText } from "./actions";
import { InputPickers } from "./InputPickers";
import { edit, select } from "./store";
import { TypeBanner } from "./TypeBanner";

function Drawer({ label, header, children }: { label: string; header: ReactNode; children: ReactNode }) {
  return (
    <aside className="drawer nokey" aria-label={label}>
      <header className="panel-header">{header}</header>
      {children}
    </aside>
  );
}

export function NodeDrawer({ node, wiring }: { node: TopologyNode; wiring: Wiring }) {
  const { topology, catalog } = wiring;
  const operator = catalog.operator(node.op);
  const index = topology.nodes.indexOf(node);
  const path = ["nodes", index];
  const output = operator?.["x-gives"].length ? operator.properties.output : undefined;
  const header = (
    <>
      <OperatorIcon operator={operator} />
      <NameInput
        key={index}
        label="Id"
        className="drawer-id"
        name={node.id}
        pattern={operator?.properties.id?.pattern}
        taken={topology.nodes.map((other) => other.id)}
        onRename={(id) => rename(node.id, id, catalog)}
      />
      <IconButton icon={Copy} label="Duplicate" keys="Ctrl D" onClick={() => paste(selectionText(), catalog)} />
      <IconButton
        icon={Trash2}
        label="Delete the node"
        onClick={() => edit((now) => remove(now, [node.id], [], catalog))}
      />
      <IconButton icon={X} label="Close the drawer" onClick={() => select([])} />
    </>
  );
  return (
    <Drawer label={`Node ${node.id}`} header={header}>
      <div key={index} className="drawer-body">
        <p className="muted">
          <b>{node.op}</b> ·{" "}
          <Prose text={operator?.description ?? "This is not an operator; change it in the JSON view"} />
        </p>
        <Problems path={path} />
        <Problems path={[...path, "id"]} />
        <Problems path={[...path, "op"]} />
        {operator && (
          <>
            <InputPickers node={node} operator={operator} wiring={wiring} path={[...path, "from"]} />
            <TypeBanner node={node} wiring={wiring} />
            <ObjectFields schema={operator} path={path} value={node} omit={["id", "op", "from", "output", "ui"]} />
          </>
        )}
        {output && (
          <details className="drawer-section" open={isObject(node.output)}>
            <summary>Declare the output</summary>
            <div className="stack">
              <p className="hint">Nodes downstream are then checked against this, instead of what is inferred.</p>
              <ObjectFields schema={output} path={[...path, "output"]} value={node.output} dropsWhenEmpty />
            </div>
          </details>
        )}
      </div>
    </Drawer>
  );
}

export function SettingsDrawer({ wiring: { topology, catalog }, onClose }: { wiring: Wiring; onClose: () => void }) {
  const header = (
    <>
      <h2 className="grow">Topology settings</h2>
      <IconButton icon={X} label="Close the drawer" onClick={onClose} />
    </>
  );
  const config = catalog.document.properties?.config ?? {};
  return (
    <Drawer label="Topology settings" header={header}>
      <div className="drawer-body">
        {[[], ["name"], ["nodes"], ["config"]].map((path) => (
          <Problems key={path.join()} path={path} />
        ))}
        <ObjectFields
          schema={catalog.document}
          path={[]}
          value={topology}
          omit={["$schema", "name", "nodes", "config"]}
          showAll
        />
        <ObjectFields schema={config} path={["config"]} value={topology.config} dropsWhenEmpty showAll />
      </div>
    </Drawer>
  );
}
