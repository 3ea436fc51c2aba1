import { Hourglass, Plus, X } from "lucide-react";
import { useState } from "react";
import { setSamples } from "../builder/store";
import { parseHeaders, parseTyped, toTyped } from "../json";
import type { Sample } from "../topology/drafts";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Labelled } from "../ui/parts";

interface Row {
  key: string;
  value: string;
  timestamp: string;
  headers: string;
  /** In place of a record, a duration by which the wall clock moves. */
  wait?: string;
}

function toRow({ key, value, text, timestamp, headers, wait }: Sample): Row {
  const record = {
    key: toTyped(key),
    value: text ?? toTyped(value, 2),
    timestamp: toTyped(timestamp),
    headers: toTyped(headers),
  };
  return wait === undefined ? record : { ...record, wait: toTyped(wait) };
}

function toSample({ key, value: text, timestamp, headers, wait }: Row): Sample {
  if (wait !== undefined) return { wait: parseTyped(wait) };
  const value = parseTyped(text);
  return {
    key: parseTyped(key),
    ...(value === text ? { text } : { value }),
    timestamp: parseTyped(timestamp) ?? undefined,
    headers: headers.trim() ? parseHeaders(headers) : undefined,
  };
}

export function SampleDialog({ source, initial, onClose }: { source: string; initial: Sample[]; onClose: () => void }) {
  const [rows, setRows] = useState(initial.map(toRow));
  const change = (index: number, part: Partial<Row>) => setRows(rows.with(index, { ...rows[index]!, ...part }));

  const [error, setError] = useState<Error | null>(null);

  function use() {
    try {
      setSamples(source, rows.map(toSample));
      onClose();
    } catch (refusal) {
      setError(refusal as Error);
    }
  }

  return (
    <Dialog
      title={`Samples for ${source}`}
      onClose={onClose}
      action={{ label: "Use these samples", run: use }}
      progress={{ isPending: false, error }}
    >
      <p className="muted">
        JSON or plain text. They take the place of the topic’s records at every node, and stay with this draft.
      </p>
      {rows.map((row, index) =>
        row.wait !== undefined ? (
          <div key={index} className="entry">
            <div className="sample-head">
              <Labelled label="Wait">
                <input
                  required
                  placeholder="such as 30s or 1h"
                  value={row.wait}
                  onChange={({ target }) => change(index, { wait: target.value })}
                />
              </Labelled>
              <p className="hint">
                The wall clock moves, as <code>idleTimeout</code> needs.
              </p>
              <IconButton icon={X} label="Remove the wait" onClick={() => setRows(rows.toSpliced(index, 1))} />
            </div>
          </div>
        ) : (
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
                  placeholder="epoch ms or ISO-8601"
                  value={row.timestamp}
                  onChange={({ target }) => change(index, { timestamp: target.value })}
                />
              </Labelled>
              <IconButton icon={X} label="Remove the sample" onClick={() => setRows(rows.toSpliced(index, 1))} />
            </div>
            <textarea
              aria-label="Value"
              className="mono"
              rows={Math.min(10, Math.max(3, row.value.split("\n").length))}
              spellCheck={false}
              placeholder="null"
              value={row.value}
              onChange={({ target }) => change(index, { value: target.value })}
            />
            <input
              aria-label="Headers"
              className="mono"
              spellCheck={false}
              placeholder='Headers, such as {"source": "web"}'
              value={row.headers}
              onChange={({ target }) => change(index, { headers: target.value })}
            />
          </div>
        ),
      )}
      <div className="row">
        <Button
          icon={Plus}
          onClick={() => setRows([...rows, rows.findLast((row) => row.wait === undefined) ?? toRow({})])}
        >
          Add a sample
        </Button>
        <Button icon={Hourglass} onClick={() => setRows([...rows, toRow({ wait: "1m" })])}>
          Add a wait
        </Button>
      </div>
    </Dialog>
  );
}
