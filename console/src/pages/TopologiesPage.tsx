import { useQuery } from "@tanstack/react-query";
import { Plus, Trash2, Workflow } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, body, POLL_MS, type Schemas } from "../api/client";
import { rate, sourcesTotal, useReadings } from "../api/readings";
import { formatExact, formatRate, formatTime } from "../format";
import { asText } from "../json";
import { deleteDraft, draftPath, listDrafts, type Draft } from "../topology/drafts";
import type { Topology } from "../topology/model";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Page, StateBadge, Table } from "../ui/parts";
import { Empty, Loaded, Prose } from "../ui/states";

export function TopologiesPage() {
  const topologies = useQuery({
    queryKey: ["topologies"],
    queryFn: async () => {
      const expanded = await body(api.GET("/topologies", { params: { query: { expand: ["status", "info"] } } }));
      return Object.values(expanded as Record<string, Schemas["ExpandedTopology"]>);
    },
    refetchInterval: POLL_MS,
  });
  const create = (
    <Link href="/new" className="button primary">
      <Plus /> New topology
    </Link>
  );
  return (
    <Page title="Topologies" actions={create}>
      <Loaded query={topologies} what="the topologies">
        {(all) =>
          all.length === 0 ? (
            <div className="card">
              <Empty icon={Workflow} title="Nothing is running yet">
                <p>
                  <Link href="/new">Draw a topology</Link>, starting from a topic or an example, or post one to{" "}
                  <code>/topologies</code>.
                </p>
              </Empty>
            </div>
          ) : (
            <Table label="Topologies" columns={["Name", "State", "Description", ">Rate", ">Lag", ">Tasks", ">Version"]}>
              {all.map(
                ({ status, info }) =>
                  status &&
                  info && <TopologyRow key={status.name} status={status} topology={info.definition as Topology} />,
              )}
            </Table>
          )
        }
      </Loaded>
      <Drafts />
    </Page>
  );
}

function TopologyRow({ status, topology }: { status: Schemas["TopologyStatus"]; topology: Topology }) {
  const { name, state, tasks, version } = status;
  const perSecond = rate(useReadings(name), sourcesTotal(topology));
  const trouble = status.trace ?? tasks.find((task) => task.trace)?.trace;
  return (
    <tr>
      <td className="bounded">
        <Link href={`/topologies/${name}`}>{name}</Link>
      </td>
      <td>
        <StateBadge state={state} />
      </td>
      <td className={state === "FAILED" ? "fill error toned" : "fill muted"} title={trouble ?? undefined}>
        <Prose text={trouble ?? asText(topology.description)} />
      </td>
      <td className="number">{perSecond === undefined ? "–" : formatRate(perSecond)}</td>
      <td className="number">{formatExact(tasks.reduce((sum, task) => sum + task.lag, 0))}</td>
      <td className="number">
        {tasks.filter((task) => task.state === "RUNNING").length} of {tasks.length}
      </td>
      <td className="number">{version}</td>
    </tr>
  );
}

function Drafts() {
  const [drafts, setDrafts] = useState(listDrafts);
  const [deleting, setDeleting] = useState<Draft>();
  if (drafts.length === 0) return null;

  function discard(draft: Draft) {
    deleteDraft(draft.id);
    setDrafts(listDrafts());
    setDeleting(undefined);
  }

  return (
    <>
      <h2>Drafts in this browser</h2>
      <Table label="Drafts" columns={["Name", "Based on", ">Nodes", "Changed (UTC)", " "]}>
        {drafts.map((draft) => (
          <tr key={draft.id}>
            <td className="bounded">
              <Link href={draftPath(draft)}>{draft.topology.name || "Unnamed"}</Link>
            </td>
            <td className="fill muted">
              {draft.base ? `${draft.base.topology.name}, version ${draft.restores ?? draft.base.version}` : "–"}
            </td>
            <td className="number">{draft.topology.nodes.length}</td>
            <td className="time">{formatTime(draft.savedAt).slice(0, 16)}</td>
            <td>
              <IconButton icon={Trash2} label="Delete the draft" onClick={() => setDeleting(draft)} />
            </td>
          </tr>
        ))}
      </Table>
      {deleting && (
        <Dialog
          title={`Delete the draft ${deleting.topology.name}?`}
          onClose={() => setDeleting(undefined)}
          action={{ label: "Delete", danger: true, run: () => discard(deleting) }}
        >
          <p>This cannot be undone. Nothing that is deployed changes.</p>
        </Dialog>
      )}
    </>
  );
}
