import { useMutation } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, FileDown, RefreshCw } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { isError, useAnalysis } from "../builder/analysis";
import { useBuilder } from "../builder/store";
import { formatReason } from "../format";
import { inputsOf, type TopologyNode } from "../topology/model";
import { hasSides, type Wiring } from "../topology/wiring";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Failure, Loading, Notice, Prose } from "../ui/states";
import { saveCase } from "./caseFile";
import { JoinLanes } from "./JoinLanes";
import { Lane, RecordView, StateLane } from "./lanes";
import { SampleSources } from "./SampleSources";
import { firstTelling, ledTo, stepsOf, type PreviewRecord, type Step } from "./steps";
import "./preview.css";

export function PreviewPanel({ node, wiring }: { node: TopologyNode; wiring: Wiring }) {
  const analysis = useAnalysis();
  const preview = analysis.preview(node.id);
  const steps = preview ? stepsOf(preview) : [];
  const saving = useMutation({ mutationFn: () => saveCase(wiring.catalog) });

  // One sample may bring several steps here, so the place among them is kept too.
  const sample = useBuilder((state) => state.sample);
  const [wanted, setWanted] = useState<number>();
  const ofSample = steps.filter((step) => step.sample === sample);
  const step = ofSample.find((it) => it === steps[wanted ?? -1]) ?? ofSample[0] ?? firstTelling(steps);
  const place = step ? steps.indexOf(step) : -1;
  const failing = preview?.in.filter((record) => record.error).length ?? 0;

  function go(to: Step | undefined) {
    setWanted(to && steps.indexOf(to));
    useBuilder.setState({ sample: to?.sample });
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
          onStep={(state) => go(steps.find((it) => ledTo(it, state)) ?? step)}
        />
      ) : !analysis.isPreviewing ? (
        <p className="empty">
          No record reaches this node yet. Connect it to a source that has a topic, and mend any error above it.
        </p>
      ) : (
        <Loading what="the preview" />
      )}
      <SampleSources topology={wiring.topology} node={node.id} sample={step?.sample} />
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
  onStep: (state: PreviewRecord) => void;
}

function Lanes({ node, wiring, preview, step, onStep }: LanesProps) {
  const { record, out } = step;
  const operator = wiring.catalog.operator(node.op);
  const isBroken = useAnalysis().diagnostics.some((problem) => problem.node === node.id && isError(problem));
  const isJoin = hasSides(operator);

  return (
    <div className="lanes">
      {isJoin ? (
        <JoinLanes node={node} preview={preview} step={step} />
      ) : (
        <Lane title="In" note={record && (record.input ?? inputsOf(node)[0])}>
          {record ? <RecordView record={record} /> : <p className="muted">No record came; time moved on.</p>}
        </Lane>
      )}
      {preview.state && !isJoin && operator?.["x-inputs"].max !== 0 && (
        <StateLane preview={preview} step={step} onStep={onStep} />
      )}
      <Lane title="Out" note={out.length > 1 ? `${out.length} records` : undefined}>
        {record?.error && (
          <Notice tone="error">
            <Prose text={record.error} />
          </Notice>
        )}
        {!record?.error && record?.dropped && <Notice tone="info">Dropped: {formatReason(record.dropped)}</Notice>}
        {out.map((result, number) => (
          <RecordView key={number} record={result} />
        ))}
        {out.length === 0 && !record?.error && !record?.dropped && (
          <p className="muted">
            {isBroken ? "Mend this node’s errors to see what it gives." : "This record gives nothing."}
          </p>
        )}
      </Lane>
    </div>
  );
}
