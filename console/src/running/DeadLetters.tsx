import { Bug, MailCheck } from "lucide-react";
import { Link } from "wouter";
import { ApiFailure } from "../api/client";
import { placeOf, useRecords, type TopicRecord } from "../api/records";
import { formatTime } from "../format";
import { asObject, asText } from "../json";
import { Button } from "../ui/Button";
import { RecordTable, type Column } from "../ui/RecordTable";
import { Empty, Failure, Loaded, Prose } from "../ui/states";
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
  const config = asObject(deployed.topology.config);
  const topic = asText(config.deadLetterTopic ?? `${deployed.status.name}-dlq`);
  const letters = useRecords(topic, { limit: 100 }, true);
  const debug = useDebug(deployed);

  if (letters.data?.items.length === 0 || (letters.error instanceof ApiFailure && letters.error.status === 404)) {
    return (
      <Empty icon={MailCheck} title="No dead letters">
        <p>
          <Prose
            text={
              config.onError === "deadLetter"
                ? `A record that fails is written to \`${topic}\` and shown here.`
                : "To keep the records that fail and go on, edit the topology and set `onError` to `deadLetter` in its settings."
            }
          />
        </p>
      </Empty>
    );
  }

  const open = (record: TopicRecord) =>
    debug.mutate({ node: nodeOf(record), origin: originOf(record), copy: { ...record, topic } });
  const columns: Column<TopicRecord>[] = [
    { title: "Time (UTC)", className: "time", cell: (record) => formatTime(record.timestamp) },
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
      <p className="muted">
        The newest records in <Link href={`/topics/${topic}`}>{topic}</Link>.
      </p>
      {debug.error && <Failure error={debug.error} />}
      <Loaded query={letters} what="the dead letters">
        {({ items }) => (
          <RecordTable
            label="Dead letters"
            items={items}
            columns={columns}
            identify={placeOf}
            details={({ key, value, headers }) => ({ key, value, headers })}
          />
        )}
      </Loaded>
    </div>
  );
}
