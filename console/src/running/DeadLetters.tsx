import { useQuery } from "@tanstack/react-query";
import { Bug, MailCheck, RotateCcw } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, body, exactBody, POLL_MS, type Schemas } from "../api/client";
import { named, useAdminOnly, useChange } from "../api/queries";
import { placeOf, type TopicRecord } from "../api/records";
import { formatTime } from "../format";
import { asObject } from "../json";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { StateBadge } from "../ui/parts";
import { RecordTable, type Column } from "../ui/RecordTable";
import { Empty, Failure, Loaded, Notice, Prose } from "../ui/states";
import { useDebug, type Place } from "./debug";
import type { Deployed } from "./TopologyPage";

const about = (record: TopicRecord, part: string) => record.headers[`__streams.errors.${part}`] ?? undefined;
const nodeOf = (record: TopicRecord) => record.headers["millrace.node"] ?? "";

function originOf(record: TopicRecord): Place | undefined {
  const topic = about(record, "topic");
  return topic
    ? { topic, partition: Number(about(record, "partition")), offset: Number(about(record, "offset")) }
    : undefined;
}

export function DeadLetters(deployed: Deployed) {
  const { name } = deployed.status;
  const letters = useQuery({
    queryKey: ["dead-letters", name],
    queryFn: () =>
      exactBody<Schemas["DeadLetters"]>(
        api.GET("/topologies/{name}/dead-letters", { ...named(name), parseAs: "text" }),
      ),
    refetchInterval: POLL_MS,
  });
  const isKept = asObject(deployed.topology.config).onError === "deadLetter";
  return (
    <Loaded query={letters} what="the dead letters">
      {(page) =>
        page.items.length > 0 ? (
          <Letters page={page} deployed={deployed} />
        ) : (
          <Empty icon={MailCheck} title="No dead letters">
            <p>
              <Prose
                text={
                  isKept
                    ? `A record that fails is written to \`${page.topic}\` and shown here.`
                    : "To keep the records that fail and go on, edit the topology and set `onError` to `deadLetter` in its settings."
                }
              />
            </p>
          </Empty>
        )
      }
    </Loaded>
  );
}

function Letters({
  page: { topic, items, replaying },
  deployed,
}: {
  page: Schemas["DeadLetters"];
  deployed: Deployed;
}) {
  const { name, state } = deployed.status;
  const debug = useDebug(deployed);
  const [confirming, setConfirming] = useState(false);
  const open = (record: TopicRecord) =>
    debug.mutate({ node: nodeOf(record), origin: originOf(record), copy: { ...record, topic } });
  const columns: Column<Schemas["DeadLetter"]>[] = [
    { title: "Time (UTC)", className: "time", cell: (record) => formatTime(record.timestamp) },
    {
      title: "State",
      cell: (letter) => (
        <span title={letter.reason ?? undefined}>
          <StateBadge state={letter.state.toUpperCase()} />
        </span>
      ),
    },
    { title: "Node", cell: (record) => <b>{nodeOf(record)}</b> },
    { title: "Cause", className: "fill", cell: (record) => <Prose text={about(record, "message") ?? ""} /> },
    {
      title: "Read from",
      className: "bounded",
      cell: (record) =>
        about(record, "topic") && `${about(record, "topic")} ${about(record, "partition")}:${about(record, "offset")}`,
    },
    {
      title: "",
      cell: (record) => (
        <Button className="small" icon={Bug} onClick={() => open(record)}>
          Open as sample
        </Button>
      ),
    },
  ];
  return (
    <div className="pane">
      <div className="row">
        <p className="muted grow">
          The newest records in <Link href={`/topics/${topic}`}>{topic}</Link>. Open one, mend the node, deploy, and
          replay.
        </p>
        <Button icon={RotateCcw} disabled={replaying} onClick={() => setConfirming(true)} {...useAdminOnly()}>
          Replay
        </Button>
      </div>
      {replaying && (
        <Notice tone="info">{state === "RUNNING" ? "Replaying…" : "The replay goes on once the topology runs."}</Notice>
      )}
      {debug.error && <Failure error={debug.error} />}
      <RecordTable
        label="Dead letters"
        items={items}
        columns={columns}
        identify={placeOf}
        details={({ key, value, headers, reason }) => ({
          key,
          value,
          headers: { ...headers, "millrace.replay": undefined },
          "kept because": reason,
        })}
      />
      {confirming && <ReplayDialog name={name} onClose={() => setConfirming(false)} />}
    </div>
  );
}

function ReplayDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const replay = useChange(() => body(api.POST("/topologies/{name}/dead-letters/replay", named(name))), onClose);
  return (
    <Dialog
      title="Replay the dead letters?"
      onClose={onClose}
      progress={replay}
      action={{ label: "Replay", run: replay.mutate }}
    >
      <p>
        Each letter that is waiting goes through <b>{name}</b> once more, as it is deployed now. No other topology sees
        it. One that fails again becomes a new letter.
      </p>
    </Dialog>
  );
}
