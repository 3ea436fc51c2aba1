import { useMutation } from "@tanstack/react-query";
import { FilePlus2, Rows3, Upload } from "lucide-react";
import { useLocation } from "wouter";
import { useTopics } from "../api/queries";
import { readRecords } from "../api/records";
import { asText } from "../json";
import { createDraft, draftFromTopic, draftPath, type Draft } from "../topology/drafts";
import { chooseTopology } from "../topology/importing";
import { Page, Select } from "../ui/parts";
import { Failure, Prose } from "../ui/states";
import { examples } from "./examples";

export function NewTopologyPage() {
  const [, navigate] = useLocation();
  const topics = useTopics().data?.map((topic) => topic.name) ?? [];
  const start = useMutation({
    mutationFn: async (create: () => Draft | Promise<Draft>) => create(),
    onSuccess: (draft) => navigate(draftPath(draft)),
  });
  const importFile = () => chooseTopology((reading) => start.mutate(() => reading.then(createDraft)));

  return (
    <Page title="New topology">
      {start.error && <Failure error={start.error} />}
      <div className="cards">
        <button className="card" onClick={() => start.mutate(() => createDraft({ name: "untitled", nodes: [] }))}>
          <h2 className="row">
            <FilePlus2 /> Blank canvas
          </h2>
          <p className="muted">Drag operators from the palette and wire them.</p>
        </button>
        <div className="card">
          <h2 className="row">
            <Rows3 /> From a topic
          </h2>
          <Select
            aria-label="Start from a topic"
            none={topics.length > 0 ? "Choose a topic…" : "There are no topics yet"}
            value=""
            options={topics}
            onChange={(topic) =>
              start.mutate(async () => draftFromTopic(topic, (await readRecords(topic, { limit: 1 })).items[0]))
            }
          />
        </div>
        <button className="card" onClick={importFile}>
          <h2 className="row">
            <Upload /> From a file
          </h2>
          <p className="muted">Open a topology in JSON or YAML.</p>
        </button>
      </div>
      <h2>Examples</h2>
      <div className="cards">
        {examples.map(({ topology: example, samples }) => (
          <button
            key={example.name}
            className="card"
            onClick={() => start.mutate(() => createDraft(example, { samples }))}
          >
            <h2>{example.name}</h2>
            <p className="muted grow">
              <Prose text={asText(example.description)} />
            </p>
            <p className="hint">{[...new Set(example.nodes.map((node) => node.op))].join(" · ")}</p>
          </button>
        ))}
      </div>
    </Page>
  );
}
