import { useState } from "react";
import { useAnalysis } from "../builder/analysis";
import { setSamples, useBuilder } from "../builder/store";
import { own } from "../json";
import type { Sample } from "../topology/drafts";
import { upstreamOf, type Topology } from "../topology/model";
import { Button } from "../ui/Button";
import { Prose } from "../ui/states";
import { SampleDialog } from "./SampleDialog";
import { asSample } from "./steps";

/** Where the samples of each source above a node come from. `sample` is the one on show. */
export function SampleSources({
  topology,
  node,
  sample,
}: {
  topology: Topology;
  node: string;
  sample: number | undefined;
}) {
  const { sources, preview } = useAnalysis();
  const samples = useBuilder((state) => state.draft.samples);
  const typed = Map.groupBy(samples, (record) => record.topic);
  const [editing, setEditing] = useState<string>();

  function startingPoint(source: string): Sample[] {
    const records = preview(source)?.in ?? [];
    const shown = records.find((record) => record.sample === sample) ?? records.at(-1);
    return typed.get(source) ?? [shown ? asSample(shown) : {}];
  }

  return (
    <footer className="sample-sources">
      {upstreamOf(topology, node).map(({ id }) => {
        const source = own(sources, id);
        const isTyped = typed.has(id);
        return (
          source && (
            <div key={id} className="row" role="group" aria-label={`Samples of ${id}`}>
              <span className={`badge ${source.origin === "topic" ? "good" : isTyped ? "info" : "warning"}`}>
                {source.origin}
              </span>
              <b>{id}</b>
              <p className="muted clip grow" title={source.description}>
                <Prose text={source.description} />
              </p>
              {isTyped && (
                <Button tone="quiet" className="small" onClick={() => setSamples(id, [])}>
                  Use the topic
                </Button>
              )}
              <Button className="small" onClick={() => setEditing(id)}>
                {isTyped ? "Edit samples" : "Type a sample"}
              </Button>
            </div>
          )
        );
      })}
      {editing && (
        <SampleDialog source={editing} initial={startingPoint(editing)} onClose={() => setEditing(undefined)} />
      )}
    </footer>
  );
}
