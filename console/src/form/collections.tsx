import { ArrowUp, Plus, X } from "lucide-react";
import { useCatalog } from "../api/queries";
import { edit, setField, useTopology } from "../builder/store";
import { asList, asObject, asText, renameMember, setAt } from "../json";
import { blank, type Schema } from "../topology/catalog";
import { renameOutput } from "../topology/edits";
import { inputsOf, unusedName, type Topology } from "../topology/model";
import { Button, IconButton } from "../ui/Button";
import { NameInput } from "./inputs";
import { Problems } from "./Problems";
import { Control, ObjectFields, type FieldProps } from "./SchemaForm";

function useNodeAt(path: FieldProps["path"]) {
  const { nodes } = useTopology();
  return path[0] === "nodes" ? nodes[Number(path[1])] : undefined;
}

export function ListField({ schema, path, value, label, onChange }: FieldProps) {
  const catalog = useCatalog();
  const node = useNodeAt(path);
  const items = asList(value);
  const item = schema.items ?? {};
  // Other nodes read a branch by its name, so they follow when it changes.
  const areBranches = node && catalog.operator(node.op)?.["x-branches"] === path.at(-1);
  const names = items.map((branch) => asText(asObject(branch).name));

  function renameBranch(index: number, name: string) {
    const named = (topology: Topology) => setAt(topology, [...path, index, "name"], name) as Topology;
    edit((topology) => renameOutput(named(topology), `${node?.id}.${names[index]}`, `${node?.id}.${name}`, catalog));
  }

  return (
    <>
      {items.map((member, index) => {
        const [itemPath, itemLabel] = [[...path, index], `${label} ${index + 1}`];
        return (
          <div key={index} className="entry" role="group" aria-label={itemLabel}>
            <div className="row">
              <div className="field grow">
                {areBranches ? (
                  <NameInput
                    label="Name"
                    name={names[index] ?? ""}
                    taken={names}
                    pattern={item.properties?.name?.pattern}
                    onRename={(name) => renameBranch(index, name)}
                  />
                ) : (
                  <Control
                    schema={item}
                    path={itemPath}
                    value={member}
                    label={itemLabel}
                    onChange={(next) => setField(itemPath, next ?? "")}
                  />
                )}
              </div>
              <IconButton
                icon={ArrowUp}
                label="Move up"
                disabled={index === 0}
                onClick={() => onChange(items.toSpliced(index - 1, 2, member, items[index - 1]))}
              />
              <IconButton icon={X} label={`Remove ${itemLabel}`} onClick={() => onChange(items.toSpliced(index, 1))} />
            </div>
            {areBranches && (
              <>
                <Problems path={itemPath} />
                <Problems path={[...itemPath, "name"]} />
                <ObjectFields schema={item} path={itemPath} value={member} omit={["name"]} showAll />
              </>
            )}
          </div>
        );
      })}
      <AddButton
        label={label}
        onClick={() => onChange([...items, areBranches ? { name: unusedName("branch", names) } : blank(item)])}
      />
    </>
  );
}

export function MapField({ schema, path, value, label, onChange }: FieldProps) {
  const node = useNodeAt(path);
  const entries = asObject(value);
  const names = Object.keys(entries);
  const member = schema.additionalProperties as Schema;
  // Expressions by name are one for each input.
  const wanted =
    node && member["x-widget"] === "expression" ? inputsOf(node).find((input) => !names.includes(input)) : undefined;
  const newName = wanted ?? unusedName("name", names).replace("-", "");
  return (
    <>
      {names.map((name, index) => (
        <div key={index} className="entry" role="group" aria-label={name}>
          <div className="row">
            <NameInput
              label="Name"
              className="grow"
              name={name}
              taken={names}
              onRename={(to) => onChange(renameMember(entries, name, to))}
            />
            <IconButton icon={X} label={`Remove ${name}`} onClick={() => setField([...path, name], undefined)} />
          </div>
          <Control
            schema={member}
            path={[...path, name]}
            value={entries[name]}
            label={name}
            onChange={(next) => setField([...path, name], next ?? "")}
          />
        </div>
      ))}
      <AddButton label={label} onClick={() => onChange({ ...entries, [unusedName(newName, names)]: blank(member) })} />
    </>
  );
}

function AddButton({ label, onClick }: { label: string; onClick: () => void }) {
  return (
    <div>
      <Button className="small offer" icon={Plus} aria-label={`Add to ${label}`} onClick={onClick}>
        Add
      </Button>
    </div>
  );
}
