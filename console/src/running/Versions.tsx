import { useQuery } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { api, body, type Schemas } from "../api/client";
import { named } from "../api/queries";
import { formatTime } from "../format";
import { sameJson } from "../json";
import { createDraft, draftPath } from "../topology/drafts";
import { findNode, withoutPositions, type Topology } from "../topology/model";
import { Button } from "../ui/Button";
import { RecordTable, type Column } from "../ui/RecordTable";
import { Loaded } from "../ui/states";
import type { Deployed } from "./TopologyPage";

type Version = Schemas["VersionInfo"];

function changes(version: Version, earlier: Version | undefined): string {
  if (!earlier) return "–";
  const [after, before] = [version, earlier].map(({ definition }) => withoutPositions(definition as Topology)) as [
    Topology,
    Topology,
  ];
  const parts = [
    ...after.nodes.flatMap((node) => {
      const old = findNode(before, node.id);
      return old ? (!sameJson(old, node) ? `changed ${node.id}` : []) : `added ${node.id}`;
    }),
    ...before.nodes.flatMap(({ id }) => (findNode(after, id) ? [] : `removed ${id}`)),
    ...(!sameJson({ ...before, nodes: [] }, { ...after, nodes: [] }) ? ["changed the settings"] : []),
  ];
  return parts.join(", ") || "moved nodes";
}

export function Versions({ status: { name, version }, topology }: Deployed) {
  const [, navigate] = useLocation();
  const versions = useQuery({
    queryKey: ["versions", name, version],
    queryFn: () => body(api.GET("/topologies/{name}/versions", named(name))),
  });
  const columns: Column<Version>[] = [
    { title: "Version", className: "number", cell: (it) => it.version },
    { title: "Deployed (UTC)", className: "time", cell: (it) => formatTime(it.created_at).slice(0, 19) },
    {
      title: "Changes",
      className: "fill",
      cell: (it) =>
        changes(
          it,
          versions.data?.find((other) => other.version === it.version - 1),
        ),
    },
    {
      title: "",
      className: "number",
      cell: (it) =>
        it.version === version ? (
          <span className="badge good">Current</span>
        ) : (
          <Button
            className="small"
            onClick={() =>
              navigate(
                draftPath(
                  createDraft(it.definition as Topology, { base: { version, topology }, restores: it.version }),
                ),
              )
            }
          >
            Open as draft
          </Button>
        ),
    },
  ];
  return (
    <div className="pane">
      <p className="muted">To roll back, open an earlier version as a draft and deploy it.</p>
      <Loaded query={versions} what="the versions">
        {(all) => (
          <RecordTable
            label="Versions"
            items={all.toSorted((a, b) => b.version - a.version)}
            columns={columns}
            identify={(it) => String(it.version)}
            details={({ definition }) => ({ definition })}
          />
        )}
      </Loaded>
    </div>
  );
}
