import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, body, type Schemas } from "../api/client";
import { named, useAdminOnly, useChange } from "../api/queries";
import { asObject, asText } from "../json";
import type { Catalog } from "../topology/catalog";
import { deleteDraft, type Draft } from "../topology/drafts";
import { Dialog } from "../ui/Dialog";
import { Loaded, Notice, Prose } from "../ui/states";
import { isError, useAnalysis } from "./analysis";

type Plan = Schemas["EditPlan"];

export function DeployDialog({ draft, catalog, onClose }: { draft: Draft; catalog: Catalog; onClose: () => void }) {
  const { topology } = draft;
  const { name } = topology;
  const [, navigate] = useLocation();
  const [accepted, setAccepted] = useState(false);
  const planned = useQuery({
    queryKey: ["plan", topology],
    queryFn: () => {
      if (!name) throw new Error("Give the topology a name first.");
      return body(api.POST("/topologies/{name}/plan", { ...named(name), body: topology }));
    },
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
  const plan = planned.data;
  const resets = plan?.resets.map((reset) => reset.node) ?? [];

  const deploy = useChange(
    () => {
      if (!plan?.version) return body(api.POST("/topologies", { body: topology }));
      const params = { path: { name }, query: { reset: resets.join() }, header: { "If-Match": `"${plan.version}"` } };
      return body(api.PUT("/topologies/{name}", { params, body: topology }));
    },
    () => {
      deleteDraft(draft.id);
      navigate(`/topologies/${name}`, { replace: true });
    },
  );
  const action = {
    label: resets.length > 0 ? "Reset and deploy" : "Deploy",
    danger: resets.length > 0,
    disabled: !plan || (resets.length > 0 && !accepted),
    run: deploy.mutate,
    ...useAdminOnly(),
  };

  return (
    <Dialog title={`Deploy ${name}`} onClose={onClose} action={action} progress={deploy}>
      <Loaded query={planned} what="the plan">
        {(plan) => <PlanView plan={plan} draft={draft} catalog={catalog} />}
      </Loaded>
      {resets.length > 0 && (
        <label className="row">
          <input type="checkbox" checked={accepted} onChange={(event) => setAccepted(event.target.checked)} />
          Lose the state of {resets.join(", ")}
        </label>
      )}
    </Dialog>
  );
}

function PlanView({ plan, draft: { topology, base }, catalog }: { plan: Plan; draft: Draft; catalog: Catalog }) {
  const topicsOf = (group: string) =>
    topology.nodes
      .filter((node) => catalog.operator(node.op)?.["x-group"] === group)
      .map((node) => catalog.summary(node));
  const setting = (name: string) =>
    asText(asObject(topology.config)[name] ?? catalog.document.properties?.config?.properties?.[name]?.default);
  const rows: [string, string[], string?][] = [
    ["Reads", topicsOf("Sources")],
    ["Writes", topicsOf("Sinks")],
    ["Keeps", plan.kept, "good"],
    ["Adds", plan.added, "info"],
    ["Drops", plan.dropped, "warning"],
    ["Guarantee", [setting("guarantee")]],
    ["On error", [setting("onError")]],
  ];
  const warnings = useAnalysis().diagnostics.filter((diagnostic) => !isError(diagnostic));
  const isUnseen = plan.version && (base?.topology.name !== topology.name || base.version !== plan.version);
  return (
    <>
      <p className="muted">
        {!plan.version
          ? "This is a new topology. It starts to run at once."
          : plan.changed
            ? `This replaces version ${plan.version}. Nodes that are kept go on with their state and position.`
            : `This is the same as version ${plan.version}, so nothing changes.`}
      </p>
      {isUnseen && plan.changed && (
        <Notice tone="warning">
          This draft did not start from version {plan.version}, so it may undo someone’s changes.
        </Notice>
      )}
      <dl className="facts">
        {rows.map(
          ([title, names, tone]) =>
            names.length > 0 && [
              <dt key={title}>{title}</dt>,
              <dd key={`${title} names`} className="row wrap chips" aria-label={title}>
                {[...new Set(names)].map((name) => (
                  <span key={name} className={`badge ${tone ?? ""}`}>
                    {name}
                  </span>
                ))}
              </dd>,
            ],
        )}
      </dl>
      {plan.resets.map(({ node, reason }) => (
        <Notice key={node} tone="error">
          <b>{node}</b> loses its state: <Prose text={reason} />
        </Notice>
      ))}
      {warnings.map(({ node, message }, index) => (
        <Notice key={index} tone="warning">
          {node && <b>{node}: </b>}
          <Prose text={message} />
        </Notice>
      ))}
    </>
  );
}
