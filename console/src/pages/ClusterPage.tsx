import { useQuery } from "@tanstack/react-query";
import { Fragment, useState } from "react";
import { Link } from "wouter";
import { api, body, POLL_MS, type Schemas } from "../api/client";
import { useAdminOnly, useChange } from "../api/queries";
import { plural } from "../format";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Page, StateBadge, Table } from "../ui/parts";
import { Loaded, Notice } from "../ui/states";

type Member = Schemas["MemberInfo"];

export function ClusterPage() {
  const cluster = useQuery({
    queryKey: ["cluster"],
    queryFn: () => body(api.GET("/cluster")),
    refetchInterval: POLL_MS,
  });
  return (
    <Page title="Cluster">
      <Loaded query={cluster} what="the cluster">
        {({ id, leader, members }) => (
          <>
            <p className="muted">
              {plural(members.length, "member")}
              {id && (
                <>
                  {" "}
                  in cluster <code>{id}</code>
                </>
              )}
              . Add one with <code>millrace serve --join {leader ?? members[0]?.address}</code>.
            </p>
            {!leader && (
              <Notice tone="warning">
                There is no leader. Tasks go on, but nothing can be changed until most voters are back.
              </Notice>
            )}
            <Table
              label="Members"
              columns={["Address", "State", "Roles", "Rack", "Load", ">Threads", ">Tasks", ">Standbys", " "]}
            >
              {members.map((member) => (
                <MemberRow key={member.id} member={member} leads={member.address === leader} />
              ))}
            </Table>
            <h2>Tasks</h2>
            <div className="cards">
              {members.map((member) => (
                <MemberTasks key={member.id} member={member} />
              ))}
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function MemberRow({ member, leads }: { member: Member; leads: boolean }) {
  const { id, address, state, roles, voter, rack, load, threads, tasks, standbys } = member;
  const [removing, setRemoving] = useState(false);
  const adminOnly = useAdminOnly();
  const remove = useChange(
    () => body(api.DELETE("/cluster/members/{member}", { params: { path: { member: id } } })),
    () => setRemoving(false),
  );
  return (
    <tr>
      <td>
        <span className="row">
          <code>{address}</code> {leads && <span className="badge info">Leader</span>}
        </span>
      </td>
      <td>
        <StateBadge state={state} />
      </td>
      <td className="fill muted">{[...roles, ...(voter ? ["voter"] : [])].join(", ")}</td>
      <td className="muted">{rack ?? "–"}</td>
      <td>
        <progress aria-label="Load" value={load} max={Math.max(threads, 1)} />{" "}
        {Math.round((100 * load) / Math.max(threads, 1))}%
      </td>
      <td className="number">{threads}</td>
      <td className="number">{tasks.length}</td>
      <td className="number">{standbys.length}</td>
      <td>
        {state === "DOWN" && (
          <Button className="small" onClick={() => setRemoving(true)} {...adminOnly}>
            Remove
          </Button>
        )}
        {removing && (
          <Dialog
            title={`Remove ${address}?`}
            onClose={() => setRemoving(false)}
            action={{ label: "Remove", danger: true, run: remove.mutate }}
            progress={remove}
          >
            <p>Do this only for a node that will not come back.</p>
          </Dialog>
        )}
      </td>
    </tr>
  );
}

function MemberTasks({ member: { address, tasks, standbys } }: { member: Member }) {
  const held = [
    ...tasks.map((task) => ({ task, isStandby: false })),
    ...standbys.map((task) => ({ task, isStandby: true })),
  ];
  return (
    <section className="card" aria-label={`Tasks of ${address}`}>
      <h2 className="mono">{address}</h2>
      {held.length === 0 && <p className="muted">No tasks.</p>}
      <dl className="facts">
        {[...Map.groupBy(held, ({ task }) => task.split("/")[0])].map(([topology, ofTopology]) => (
          <Fragment key={topology}>
            <dt>
              <Link href={`/topologies/${topology}/tasks`}>{topology}</Link>
            </dt>
            <dd className="row wrap chips">
              {ofTopology.map(({ task, isStandby }) => (
                <span key={task} className="badge">
                  {task.split("/")[1]} {isStandby && "standby"}
                </span>
              ))}
            </dd>
          </Fragment>
        ))}
      </dl>
    </section>
  );
}
