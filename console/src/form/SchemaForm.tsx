/** Forms made from the topology's JSON Schema. Each field reads its value from above and writes it by its path. */

import { Plus, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useAnalysis } from "../builder/analysis";
import { setField } from "../builder/store";
import { formatLabel } from "../format";
import { asObject, asText, own, renameMember, type Path } from "../json";
import { blank, type Schema } from "../topology/catalog";
import { Button, IconButton } from "../ui/Button";
import { Select } from "../ui/parts";
import { Prose } from "../ui/states";
import { ListField, MapField } from "./collections";
import { ExpressionField } from "./ExpressionField";
import { FormatField } from "./FormatField";
import { Problems, problemsAt } from "./Problems";
import { ScalarInput } from "./ScalarInput";
import "./form.css";

export interface FieldProps {
  schema: Schema;
  path: Path;
  value: unknown;
  /** The control's accessible name. */
  label: string;
  /** `undefined` leaves the field out. */
  onChange: (value: unknown) => void;
}

interface ObjectProps extends Pick<FieldProps, "schema" | "path" | "value"> {
  omit?: string[];
  /** Otherwise an optional field is only offered, until it is asked for. */
  showAll?: boolean;
  dropsWhenEmpty?: boolean;
  onChange?: FieldProps["onChange"];
}

const isAlwaysShown = (field: Schema) => field["x-widget"] === "topic" || field["x-widget"] === "format" || field.enum;

export function ObjectFields({ schema, path, value, omit = [], showAll, dropsWhenEmpty, onChange }: ObjectProps) {
  const members = asObject(value);
  const { diagnostics } = useAnalysis();
  const [opened, setOpened] = useState<string[]>([]);
  const fields = Object.entries(schema.properties ?? {}).filter(
    ([name, field]) => !omit.includes(name) && !field.const,
  );
  const unknown = Object.keys(members).filter((name) => !omit.includes(name) && !own(schema.properties, name));

  const isFixed = (name: string, field: Schema) =>
    Boolean(showAll || schema.required?.includes(name) || isAlwaysShown(field));
  const isShown = ([name, field]: [string, Schema]) =>
    isFixed(name, field) ||
    name in members ||
    opened.includes(name) ||
    problemsAt(diagnostics, [...path, name]).length > 0;

  function set(name: string, member: unknown) {
    // A field that was emptied stays open under the cursor.
    setOpened((names) => [...new Set([...names, name])]);
    const isLast = member === undefined && Object.keys(members).every((other) => other === name);
    if (onChange) onChange({ ...members, [name]: member });
    else if (dropsWhenEmpty && isLast) setField(path, undefined);
    else setField([...path, name], member);
  }

  function close(name: string) {
    if (name in members) set(name, undefined);
    setOpened((names) => names.filter((other) => other !== name));
  }

  function open(name: string, field: Schema) {
    if (blank(field) === "") setOpened([...opened, name]);
    else set(name, blank(field));
  }

  const offered = fields.filter((field) => !isShown(field));
  return (
    <>
      {fields.filter(isShown).map(([name, field]) => (
        <Field
          key={name}
          schema={field}
          path={[...path, name]}
          value={members[name]}
          label={formatLabel(name)}
          onChange={(member) => set(name, member)}
          onRemove={isFixed(name, field) ? undefined : () => close(name)}
        />
      ))}
      {unknown.map((name) => (
        <div key={name} className="field">
          <FieldHeading label={name} onRemove={() => close(name)} />
          <Problems path={[...path, name]} onFix={(meant) => setField(path, renameMember(members, name, meant))} />
        </div>
      ))}
      {offered.length > 0 && (
        <div className="row wrap chips">
          {offered.map(([name, field]) => (
            <Button
              key={name}
              className="small offer"
              icon={Plus}
              title={field.description}
              onClick={() => open(name, field)}
            >
              {formatLabel(name)}
            </Button>
          ))}
        </div>
      )}
    </>
  );
}

function FieldHeading({ label, onRemove, children }: { label: string; onRemove?: () => void; children?: ReactNode }) {
  return (
    <div className="field-heading">
      <span className="field-label">{label}</span>
      <span className="hint grow">{children}</span>
      {onRemove && <IconButton icon={X} label={`Remove ${label}`} onClick={onRemove} />}
    </div>
  );
}

function Field({ onRemove, ...props }: FieldProps & { onRemove?: () => void }) {
  const { description = "" } = props.schema;
  return (
    <div className="field">
      <FieldHeading label={props.label} onRemove={onRemove}>
        <Prose text={description} />
      </FieldHeading>
      <Control {...props} />
    </div>
  );
}

/** The control that suits a schema, with the problems of its value. */
export function Control(props: FieldProps) {
  const { schema, path, value, onChange } = props;
  if (schema["x-widget"] === "expression") return <ExpressionField {...props} />;
  let control: ReactNode;
  if (schema["x-widget"] === "format" || schema.$ref?.endsWith("/Format")) control = <FormatField {...props} />;
  else if (schema.oneOf) control = <TaggedField {...props} />;
  else if (schema.type === "array") control = <ListField {...props} />;
  else if (typeof schema.additionalProperties === "object") control = <MapField {...props} />;
  else if (schema.properties) {
    control = (
      <div className="nested">
        <ObjectFields schema={schema} path={path} value={value} />
      </div>
    );
  } else {
    return (
      <>
        <ScalarInput {...props} />
        <Problems path={path} deep onFix={value === undefined || Array.isArray(value) ? undefined : onChange} />
      </>
    );
  }
  return (
    <>
      {control}
      <Problems path={path} />
    </>
  );
}

/** The members of `value` that `form` has too, so that changing the kind of window keeps its grace. */
export function carriedOver(value: unknown, form: Schema | undefined) {
  return Object.fromEntries(Object.entries(asObject(value)).filter(([name]) => own(form?.properties, name)));
}

function TaggedField({ schema, path, value, label, onChange }: FieldProps) {
  const tag = schema["x-tag"] ?? "type";
  const forms = new Map(schema.oneOf?.map((form) => [form.title ?? "", form]));
  const chosen = asText(asObject(value)[tag]);
  const form = forms.get(chosen);
  return (
    <div className="nested">
      <div className="field">
        <Select
          aria-label={`${label} ${tag}`}
          value={chosen}
          none={chosen ? undefined : "Choose…"}
          options={forms.keys()}
          onChange={(name) => onChange({ ...carriedOver(value, forms.get(name)), [tag]: name })}
        />
        <p className="hint">
          <Prose text={form?.description ?? ""} />
        </p>
        <Problems path={[...path, tag]} />
      </div>
      {form && <ObjectFields key={chosen} schema={form} path={path} value={value} />}
    </div>
  );
}
