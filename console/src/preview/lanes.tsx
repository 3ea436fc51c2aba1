import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { formatTime, formatWindow } from "../format";
import { asObject, windowOf } from "../json";
import { JsonText } from "../ui/JsonText";
import { ledTo, type PreviewRecord, type Step } from "./steps";

export function Lane({ title, note, children }: { title: string; note?: string; children: ReactNode }) {
  return (
    <section className="lane" aria-label={title} tabIndex={0}>
      <h3>
        {title} <span>{note}</span>
      </h3>
      {children}
    </section>
  );
}

export function RecordView({ record }: { record: PreviewRecord }) {
  const { key, value, event, timestamp, headers, topic, partition, offset, output, assumed, undone } = record;
  const window = windowOf(key);
  const place = [
    formatTime(timestamp),
    topic,
    typeof offset === "number" && `partition ${partition}, offset ${offset}`,
  ];
  return (
    <div className="record">
      <div className="row wrap hint">
        {output && <span className="badge info">{output}</span>}
        {assumed && (
          <span
            className="badge warning"
            title="No sample came this far; this one was carried on so that types stay known"
          >
            assumed
          </span>
        )}
        {undone && (
          <span className="badge warning" title="The record fails further on, so this is never written">
            undone
          </span>
        )}
        {place.filter(Boolean).join(" · ")}
      </div>
      <dl className="facts">
        <dt>key</dt>
        <dd>
          <JsonText value={window ? asObject(key).key : key} />
        </dd>
        {window && (
          <>
            <dt>window</dt>
            <dd className="json">{formatWindow(window)}</dd>
          </>
        )}
        <dt>{event ? "event" : "value"}</dt>
        <dd>
          <JsonText value={event ?? value} block />
        </dd>
        {Object.keys(asObject(headers)).length > 0 && (
          <>
            <dt>headers</dt>
            <dd>
              <JsonText value={headers} />
            </dd>
          </>
        )}
      </dl>
    </div>
  );
}

interface StateProps {
  preview: Schemas["NodePreview"];
  step: Step;
  onStep: (state: PreviewRecord) => void;
}

/** How the state that the record on show touches grows, record by record. */
export function StateLane({ preview, step, onStep }: StateProps) {
  const states = preview.state ?? [];
  const touched = states.findLast((state) => ledTo(step, state));
  const key = JSON.stringify(touched?.key);
  const history = states.filter((state) => JSON.stringify(state.key) === key);
  const window = preview.windows?.find(
    ({ key: inner, start, end }) => JSON.stringify({ key: inner, window: { start, end } }) === key,
  );
  const closed = preview.windows?.filter((it) => it.closed).length;
  return (
    <Lane title="State" note={preview.windows ? `${closed} of ${preview.windows.length} windows closed` : undefined}>
      {!touched && <p className="muted">No state changes.</p>}
      {touched && (
        <p className="hint">
          <JsonText value={window ? window.key : touched.key} />
          {window && ` · ${formatWindow(window)}, ${window.closed ? "closed" : "open"}`}
        </p>
      )}
      <ol className="history">
        {history.map((state, number) => (
          <li key={number}>
            <button aria-current={state === touched} onClick={() => onStep(state)}>
              <span className="faint">{number + 1}</span>
              <JsonText value={state.value} />
            </button>
          </li>
        ))}
      </ol>
    </Lane>
  );
}
