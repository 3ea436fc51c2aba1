import { useQuery } from "@tanstack/react-query";
import { api, body } from "../api/client";
import { useTopics } from "../api/queries";
import { asText, isObject, pretty } from "../json";
import { Select } from "../ui/parts";
import { TextInput } from "./inputs";
import type { FieldProps } from "./SchemaForm";

export function ScalarInput(props: FieldProps) {
  const { schema, path, value, label, onChange } = props;
  const types = [schema, ...(schema.anyOf ?? [])].flatMap((form) => form.type ?? []);
  const fallback = asText(schema.default);

  if (schema["x-widget"] === "topic") return <TopicInput {...props} takesList={types.includes("array")} />;
  if (path.at(-1) === "subject") return <SubjectInput {...props} />;
  if (schema.enum || schema.type === "boolean") {
    return (
      <Select
        aria-label={label}
        none={fallback ? `${fallback} (default)` : "Not set"}
        value={asText(value)}
        options={schema.enum ?? ["true", "false"]}
        onChange={(text) => onChange(text === "" ? undefined : schema.enum ? text : text === "true")}
      />
    );
  }

  function read(text: string): unknown {
    if (text === "") return undefined;
    if (types.includes("null") && text === "null") return null;
    const isNumeric = types.includes("integer") || types.includes("number");
    return isNumeric && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
  }

  if (types.includes("object")) {
    return (
      <textarea
        aria-label={label}
        className="mono"
        rows={10}
        wrap="off"
        spellCheck={false}
        value={isObject(value) ? pretty(value) : asText(value)}
        onChange={({ target }) => onChange(read(target.value))}
      />
    );
  }
  return (
    <TextInput
      aria-label={label}
      placeholder={fallback || (schema["x-widget"] === "duration" ? "such as 500ms, 10s, 5m, 1h or 7d" : "")}
      suggestions={schema.examples}
      text={asText(value)}
      onText={(text) => onChange(read(text))}
    />
  );
}

function TopicInput({ value, label, onChange, takesList }: FieldProps & { takesList: boolean }) {
  function read(text: string) {
    const names = takesList ? text.split(/[,\s]+/).filter(Boolean) : [text.trim() || undefined];
    return names.length > 1 ? names : names[0];
  }
  return (
    <TextInput
      aria-label={label}
      placeholder="Pick or type a topic"
      suggestions={useTopics().data?.map((topic) => topic.name) ?? []}
      text={Array.isArray(value) ? value.map(asText).join(", ") : asText(value)}
      onText={(text) => onChange(read(text))}
    />
  );
}

function SubjectInput({ value, label, onChange }: FieldProps) {
  const subjects = useQuery({ queryKey: ["subjects"], queryFn: () => body(api.GET("/subjects")) });
  return (
    <TextInput
      aria-label={label}
      placeholder="Pick or type a subject"
      suggestions={subjects.data ?? []}
      text={asText(value)}
      onText={(text) => onChange(text || undefined)}
    />
  );
}
