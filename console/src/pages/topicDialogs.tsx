import { useState } from "react";
import { useLocation } from "wouter";
import { api, body } from "../api/client";
import { useCatalog, useChange } from "../api/queries";
import type { TopicRecord } from "../api/records";
import { parseExact, parseHeaders } from "../json";
import { Dialog } from "../ui/Dialog";
import { Labelled, Select } from "../ui/parts";

export function CreateTopicDialog({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  const [topic, setTopic] = useState({ name: "", partitions: 1, compacted: false });
  const create = useChange(
    () => body(api.POST("/topics", { body: topic })),
    ({ name }) => {
      onClose();
      navigate(`/topics/${name}`);
    },
  );
  return (
    <Dialog title="New topic" onClose={onClose} action={{ label: "Create", run: create.mutate }} progress={create}>
      <Labelled label="Name">
        <input
          required
          spellCheck={false}
          onChange={({ target }) => setTopic({ ...topic, name: target.value.trim() })}
        />
      </Labelled>
      <Labelled label="Partitions" hint="A topology runs one task for each.">
        <input
          required
          type="number"
          min={1}
          defaultValue={1}
          onChange={({ target }) => setTopic({ ...topic, partitions: target.valueAsNumber })}
        />
      </Labelled>
      <label className="row">
        <input type="checkbox" onChange={({ target }) => setTopic({ ...topic, compacted: target.checked })} />
        Compacted: keep only the last record of each key, as for a table
      </label>
    </Dialog>
  );
}

const isText = (format: string) => ["string", "uuid", "bytes"].includes(format);

/** The inverse of `read`. */
function write(value: unknown, format: string, indent?: number): string {
  if (value === null || value === undefined) return "";
  return isText(format) && typeof value === "string" ? value : JSON.stringify(value, null, indent);
}

/** Text in a text format is taken as it is; anything else must be JSON, so that a slip is not written as a string. */
function read(what: string, text: string, format: string): unknown {
  if (text === "") return null;
  if (isText(format)) return text;
  try {
    return parseExact(text);
  } catch (error) {
    throw new Error(
      `The ${what} is not JSON: ${(error as Error).message}. For plain text, choose the \`string\` format.`,
      { cause: error },
    );
  }
}

/** `like` is a record of the topic, whose formats and value the form starts from. */
export function ProduceDialog({
  topic,
  like,
  onClose,
}: {
  topic: string;
  like: TopicRecord | undefined;
  onClose: () => void;
}) {
  const { formats } = useCatalog();
  const [form, setForm] = useState({
    key: write(like?.key, like?.keyFormat ?? ""),
    value: write(like?.value, like?.valueFormat ?? "", 2),
    headers: "",
    keyFormat: like?.keyFormat ?? "string",
    valueFormat: like?.valueFormat ?? "json",
  });
  const set = (part: Partial<typeof form>) => setForm({ ...form, ...part });

  const produce = useChange(async () => {
    const { keyFormat, valueFormat } = form;
    const record = {
      key: read("key", form.key, keyFormat),
      value: read("value", form.value, valueFormat),
      headers: parseHeaders(form.headers),
    };
    return body(
      api.POST("/topics/{topic}/records", {
        params: { path: { topic } },
        body: { records: [record], keyFormat, valueFormat },
      }),
    );
  }, onClose);

  return (
    <Dialog
      title={`Produce to ${topic}`}
      onClose={onClose}
      action={{ label: "Produce", run: produce.mutate }}
      progress={produce}
    >
      <Labelled label="Key">
        <input
          className="mono"
          placeholder="null"
          spellCheck={false}
          value={form.key}
          onChange={({ target }) => set({ key: target.value })}
        />
      </Labelled>
      <Labelled label="Value" hint="Left empty, it is a tombstone.">
        <textarea
          className="mono"
          rows={8}
          spellCheck={false}
          value={form.value}
          onChange={({ target }) => set({ value: target.value })}
        />
      </Labelled>
      <Labelled label="Headers">
        <input
          className="mono"
          placeholder='{"name": "text"}'
          value={form.headers}
          onChange={({ target }) => set({ headers: target.value })}
        />
      </Labelled>
      <div className="filters">
        <Labelled label="Key format">
          <Select options={formats.keys()} value={form.keyFormat} onChange={(keyFormat) => set({ keyFormat })} />
        </Labelled>
        <Labelled label="Value format">
          <Select options={formats.keys()} value={form.valueFormat} onChange={(valueFormat) => set({ valueFormat })} />
        </Labelled>
      </div>
    </Dialog>
  );
}
