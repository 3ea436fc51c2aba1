import { Plus, X } from "lucide-react";
import { useState } from "react";
import { setSamples } from "../builder/store";
import { parseTyped, toTyped } from "../json";
import type { Sample } from "../topology/drafts";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Labelled } from "../ui/parts";

interface Row {
  key: string;
  value: string;
  timestamp: string;
  headers: Sample["headers"];
}

function toRow({ key, value, text, timestamp, headers }: Sample): Row {
  return { key: toTyped(key), value: text ?? toTyped(value, 2), timestamp: toTyped(timestamp), headers };
}

function toSample({ key, value: text, timestamp, headers }: Row): Sample {
  const value = parseTyped(text);
  return {
    key: parseTyped(key),
    ...(value === text ? { text } : { value }),
    timestamp: timestamp ? Number(timestamp) : undefined,
    headers,
  };
}

export function SampleDialog({ source, initial, onClose }: { source: string; initial: Sample[]; onClose: () => void }) {
  const [rows, setRows] = useState(initial.map(toRow));
  const change = (index: number, part: Partial<Row>) => setRows(rows.with(index, { ...rows[index]!, ...part }));

  function use() {
    setSamples(source, rows.map(toSample));
    onClose();
  }

  return (
    <Dialog title={`Samples for ${source}`} onClose={onClose} action={{ label: "Use these samples", run: use }}>
      <p className="muted">
        JSON or plain text. They take the place of the topic’s records at every node, and stay with this draft.
      </p>
      {rows.map((row, index) => (
        <div key={index} className="entry" role="group" aria-label={`Sample ${index + 1}`}>
          <div className="sample-head">
            <Labelled label="Key">
              <input
                className="mono"
                placeholder="null"
                value={row.key}
                onChange={({ target }) => change(index, { key: target.value })}
              />
            </Labelled>
            <Labelled label="Timestamp">
              <input
                className="mono"
                placeholder="epoch ms"
                pattern="\d{0,15}"
                value={row.timestamp}
                onChange={({ target }) => change(index, { timestamp: target.value })}
              />
            </Labelled>
            <IconButton icon={X} label="Remove the sample" onClick={() => setRows(rows.toSpliced(index, 1))} />
          </div>
          <textarea
            aria-label="Value"
            className="mono"
            rows={7}
            spellCheck={false}
            placeholder="null"
            value={row.value}
            onChange={({ target }) => change(index, { value: target.value })}
          />
        </div>
      ))}
      <div>
        <Button icon={Plus} onClick={() => setRows([...rows, rows.at(-1) ?? toRow({})])}>
          Add a sample
        </Button>
      </div>
    </Dialog>
  );
}
