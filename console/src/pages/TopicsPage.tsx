import { Inbox, Plus, Rows3, Send, Workflow } from "lucide-react";
import { useState } from "react";
import { Link, Redirect, useLocation } from "wouter";
import type { Schemas } from "../api/client";
import { useAdminOnly, useCatalog, useTopics } from "../api/queries";
import { placeOf, useRecords, type RecordSelection, type TopicRecord } from "../api/records";
import { formatTime, plural } from "../format";
import { draftFromTopic, draftPath } from "../topology/drafts";
import { Button, IconButton } from "../ui/Button";
import { Labelled, Select } from "../ui/parts";
import { keyAndValue, RecordTable, type Column } from "../ui/RecordTable";
import { Empty, Loaded, Notice } from "../ui/states";
import { CreateTopicDialog, ProduceDialog } from "./topicDialogs";

const PAGE = 100;

export function TopicsPage({ topic }: { topic: string | undefined }) {
  const topics = useTopics();
  const [search, setSearch] = useState("");
  const [creating, setCreating] = useState(false);
  const shown = topics.data?.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase())) ?? [];
  return (
    <div className="browser">
      <title>{`${topic ?? "Topics"} · Millrace`}</title>
      <aside className="browser-list">
        <div className="row">
          <input
            className="grow"
            aria-label="Find a topic"
            placeholder="Find a topic"
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
          <IconButton icon={Plus} label="New topic" onClick={() => setCreating(true)} {...useAdminOnly()} />
        </div>
        <nav aria-label="Topics">
          {shown.map(({ name }) => (
            <Link key={name} href={`/topics/${name}`} title={name} aria-current={name === topic ? "page" : undefined}>
              <span className="clip">{name}</span>
            </Link>
          ))}
        </nav>
      </aside>
      <div className="pane">
        <Loaded query={topics} what="the topics">
          {(all) => {
            const found = all.find(({ name }) => name === topic);
            if (found) return <TopicView key={found.name} topic={found} />;
            if (!topic && all[0]) return <Redirect href={`/topics/${all[0].name}`} replace />;
            return (
              <Empty icon={Rows3} title={topic ? `There is no topic ${topic}` : "There are no topics yet"}>
                <p>Create one with the + beside the search box.</p>
              </Empty>
            );
          }}
        </Loaded>
      </div>
      {creating && <CreateTopicDialog onClose={() => setCreating(false)} />}
    </div>
  );
}

const columns: Column<TopicRecord>[] = [
  { title: "Time (UTC)", className: "time", cell: (record) => formatTime(record.timestamp) },
  { title: "Partition", className: "number", cell: (record) => record.partition },
  { title: "Offset", className: "number", cell: (record) => record.offset },
  ...keyAndValue,
];

function TopicView({ topic: { name, partitions } }: { topic: Schemas["TopicSummary"] }) {
  const [, navigate] = useLocation();
  const { formats } = useCatalog();
  const [selection, setSelection] = useState<RecordSelection>({ limit: PAGE });
  const [live, setLive] = useState(true);
  const [producing, setProducing] = useState(false);
  const records = useRecords(name, selection, live);
  const choose = (part: RecordSelection) => setSelection({ ...selection, ...part });
  const misfit = records.data?.items.find((record) => record.error);

  return (
    <>
      <header className="page-header">
        <h1 className="row">
          <span className="clip">{name}</span> <span className="badge">{plural(partitions, "partition")}</span>
        </h1>
        <Button icon={Workflow} onClick={() => navigate(draftPath(draftFromTopic(name, records.data?.items[0])))}>
          Start a topology
        </Button>
        <Button icon={Send} tone="primary" onClick={() => setProducing(true)} {...useAdminOnly()}>
          Produce
        </Button>
      </header>
      <div className="filters">
        <Labelled label="Order">
          <Select
            none="Newest first"
            options={["Oldest first"]}
            value={selection.after ? "Oldest first" : ""}
            onChange={(order) => choose({ after: order ? "start" : undefined })}
          />
        </Labelled>
        <Labelled label="Partition">
          <Select
            none="All"
            options={Array.from({ length: partitions }, (_, partition) => String(partition))}
            value={String(selection.partition ?? "")}
            onChange={(text) =>
              choose({ partition: text ? Number(text) : undefined, after: selection.after && "start" })
            }
          />
        </Labelled>
        <Labelled label="Key format">
          <Select
            none="Detect"
            options={formats.keys()}
            value={selection.keyFormat ?? ""}
            onChange={(format) => choose({ keyFormat: format || undefined })}
          />
        </Labelled>
        <Labelled label="Value format">
          <Select
            none="Detect"
            options={formats.keys()}
            value={selection.valueFormat ?? ""}
            onChange={(format) => choose({ valueFormat: format || undefined })}
          />
        </Labelled>
        <span className="grow" />
        {selection.after && (
          <Button disabled={!records.data?.items.length} onClick={() => choose({ after: records.data?.next })}>
            Next page
          </Button>
        )}
        <label className="button quiet">
          <input type="checkbox" checked={live} onChange={({ target }) => setLive(target.checked)} /> Live
        </label>
      </div>
      {misfit && (
        <Notice tone="warning">
          Some records are shown in another format. At {placeOf(misfit)}: {misfit.error}
        </Notice>
      )}
      <Loaded query={records} what="the records">
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={Inbox} title="No records here">
              <p>Committed records appear as they arrive. Use Produce to write one.</p>
            </Empty>
          ) : (
            <RecordTable
              label="Records"
              items={items}
              columns={columns}
              identify={placeOf}
              details={({ key, value, headers, keyFormat, valueFormat }) => ({
                [`key (${keyFormat ?? "none"})`]: key,
                [`value (${valueFormat ?? "none"})`]: value,
                headers: Object.keys(headers).length > 0 ? headers : undefined,
              })}
            />
          )
        }
      </Loaded>
      {producing && <ProduceDialog topic={name} like={records.data?.items[0]} onClose={() => setProducing(false)} />}
    </>
  );
}
