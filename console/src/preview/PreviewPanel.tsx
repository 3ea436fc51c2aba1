import { useMutation } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, FileDown, RefreshCw } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { useAnalysis } from "../builder/analysis";
import { useBuilder } from "../builder/store";
import { formatLabel, formatReason } from "../format";
import { inputsOf, type TopologyNode } from "../topology/model";
import { hasSides, SIDES, type Wiring } from "../topology/wiring";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Failure, Loading, Notice, Prose } from "../ui/states";
import { saveCase } from "./caseFile";
import { Lane, RecordView, StateLane } from "./lanes";
import { SampleSources } from "./SampleSources";
import { firstTelling, stepsOf, type Step } from "./steps";
import "./preview.css";

export function PreviewPanel({ node, wiring }: { node: TopologyNode; wiring: Wiring }) {
  const analysis = useAnalysis();
  const preview = analysis.preview(node.id);
  const steps = preview ? stepsOf(preview) : [];
  const saving = useMutation({ mutationFn: () => saveCase(wiring.catalog) });

  // One sample may bring several records here, so the place among them is kept too.
  const sample = useBuilder((state) => state.sample);
  const [index, setIndex] = useState<number>();
  const ofSample = steps.filter((step) => step.record.sample === sample);
  const step = ofSample.find((it) => it.index === index) ?? ofSample[0] ?? firstTelling(steps);
  const place = step ? steps.indexOf(step) : -1;
  const failing = steps.filter((it) => it.record.error).length;

  function go(to: Step | undefined) {
    setIndex(to?.index);
    useBuilder.setState({ sample: to?.record.sample });
  }

  return (
    <section className="preview nokey" aria-label="Preview">
      <header className="panel-header">
        <h2>Preview</h2>
        {step && (
          <div className="stepper">
            <IconButton icon={ChevronLeft} label="Previous sample" onClick={() => go(steps.at(place - 1))} />
            <span role="status" aria-label="Sample on show">
              {place + 1} of {steps.length}
            </span>
            <IconButton icon={ChevronRight} label="Next sample" onClick={() => go(steps[(place + 1) % steps.length])} />
          </div>
        )}
        {failing > 0 && (
          <button className="badge error" title="Show the first" onClick={() => go(steps[0])}>
            {failing} failing
          </button>
        )}
        <span className="hint clip grow">
          {preview &&
            preview.in.length > 0 &&
            `${preview.in.length} in, ${preview.out.length}${preview.truncated ? "+" : ""} out`}
        </span>
        <Button
          tone="quiet"
          icon={RefreshCw}
          onClick={() => useBuilder.setState(({ resample }) => ({ resample: resample + 1, sample: undefined }))}
        >
          Resample
        </Button>
        <Button
          tone="quiet"
          icon={FileDown}
          title="Save the samples and results for millrace test"
          onClick={() => saving.mutate()}
        >
          Save as test
        </Button>
      </header>
      {analysis.notes.map((note) => (
        <Notice key={note} tone="warning">
          <Prose text={note} />
        </Notice>
      ))}
      {preview && step ? (
        <Lanes
          node={node}
          wiring={wiring}
          preview={preview}
          step={step}
          onStep={(to) => go(steps.find((it) => it.index === to))}
        />
      ) : !analysis.isPreviewing ? (
        <p className="empty">
          No record reaches this node yet. Connect it to a source that has a topic, and mend any error above it.
        </p>
      ) : (
        <Loading what="the preview" />
      )}
      <SampleSources topology={wiring.topology} node={node.id} sample={step?.record.sample} />
      {saving.error && (
        <Dialog title="The test was not saved" onClose={saving.reset}>
          <Failure error={saving.error} />
        </Dialog>
      )}
    </section>
  );
}

interface LanesProps {
  node: TopologyNode;
  wiring: Wiring;
  preview: Schemas["NodePreview"];
  step: Step;
  onStep: (index: number) => void;
}

function Lanes({ node, wiring, preview, step, onStep }: LanesProps) {
  const { record, out, index } = step;
  const operator = wiring.catalog.operator(node.op);
  const isJoin = hasSides(operator);

  /** The other side's last record with this key, which is where a join by key finds its partner. */
  function otherSide(side: string) {
    const earlier = preview.in.slice(0, index).filter((other) => other.input === side);
    const isByKey = (node.lookupKey ?? node.foreignKey) === undefined;
    const partner = earlier.findLast((other) => isByKey && JSON.stringify(other.key) === JSON.stringify(record.key));
    const shown = partner ?? earlier.at(-1);
    if (!shown) return <p className="muted">Nothing has come by this side yet.</p>;
    return (
      <>
        <p className="hint">
          {partner
            ? "The last with this key"
            : isByKey
              ? "None with this key; the last to come was"
              : "The last to come"}
        </p>
        <RecordView record={shown} faded={!partner} />
      </>
    );
  }

  return (
    <div className="lanes">
      {isJoin ? (
        SIDES.map((side, number) => (
          <Lane key={side} title={formatLabel(side)} note={inputsOf(node)[number]}>
            {record.input === side ? <RecordView record={record} /> : otherSide(side)}
          </Lane>
        ))
      ) : (
        <Lane title="In" note={record.input ?? inputsOf(node)[0]}>
          <RecordView record={record} />
        </Lane>
      )}
      {preview.state && !isJoin && operator?.["x-inputs"].max !== 0 && (
        <StateLane preview={preview} index={index} onStep={onStep} />
      )}
      <Lane title="Out" note={out.length > 1 ? `${out.length} records` : undefined}>
        {record.error && (
          <Notice tone="error">
            <Prose text={record.error} />
          </Notice>
        )}
        {!record.error && record.dropped && <Notice tone="info">Dropped: {formatReason(record.dropped)}</Notice>}
        {out.map((result, number) => (
          <RecordView key={number} record={result} />
        ))}
        {out.length === 0 && !record.error && !record.dropped && <p className="muted">This record gives nothing.</p>}
      </Lane>
    </div>
  );
}
