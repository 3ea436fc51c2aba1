import { useCatalog } from "../api/queries";
import { asText, isObject, type JsonObject } from "../json";
import { Select } from "../ui/parts";
import { Problems } from "./Problems";
import { ProposeSchema } from "./ProposeSchema";
import { carriedOver, ObjectFields, type FieldProps } from "./SchemaForm";

/** A format is written as its bare name until it has an option. */
function shortest(format: JsonObject): unknown {
  const members = Object.entries(format).filter(([, member]) => member !== undefined);
  return members.length === 1 ? format.type : Object.fromEntries(members);
}

export function FormatField({ schema, path, value, label, onChange }: FieldProps) {
  const { formats } = useCatalog();
  const format = isObject(value) ? value : { type: value };
  const name = asText(format.type);
  const form = formats.get(name);
  return (
    <>
      <Select
        aria-label={label}
        title={form?.description}
        none={schema.default ? `${asText(schema.default)} (default)` : "Not set"}
        value={name}
        options={formats.keys()}
        onChange={(type) => onChange(type ? shortest({ ...carriedOver(format, formats.get(type)), type }) : undefined)}
      />
      <Problems path={[...path, "type"]} />
      {form && Object.keys(form.properties ?? {}).length > 1 && (
        <div className="nested">
          {form.properties?.schema && (
            <ProposeSchema path={path} format={name} onSchema={(text) => onChange({ ...format, schema: text })} />
          )}
          <ObjectFields
            key={name}
            schema={form}
            path={path}
            value={format}
            onChange={(next) => onChange(shortest(next as JsonObject))}
          />
        </div>
      )}
    </>
  );
}
