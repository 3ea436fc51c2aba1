import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { Database, Search } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import { api, ApiFailure, body, exactBody, POLL_MS, type Schemas } from "../api/client";
import { named } from "../api/queries";
import type { paths } from "../api/schema";
import { formatLabel, formatTime, formatWindow, plural } from "../format";
import { asObject } from "../json";
import { Button } from "../ui/Button";
import { Labelled, Segmented } from "../ui/parts";
import { keyAndValue, RecordTable, type Column } from "../ui/RecordTable";
import { Empty, Loaded } from "../ui/states";
import type { Deployed } from "./TopologyPage";

type Selection = NonNullable<paths["/topologies/{name}/stores/{node}"]["get"]["parameters"]["query"]>;
type Row = Schemas["StoreItem"] & { window?: { start: number; end: number } };

const MODES = ["Key", "Prefix", "Range"] as const;
const keyFields = { Key: { key: "Key" }, Prefix: { prefix: "Prefix" }, Range: { from: "From key", to: "To key" } };
const timeFields = { timeFrom: "From time (UTC)", timeTo: "To time (UTC)" };

export function Stores({ status: { name, version } }: Deployed) {
  const [search] = useSearchParams();
  const stores = useQuery({
    queryKey: ["stores", name, version],
    queryFn: () => body(api.GET("/topologies/{name}/stores", named(name))),
  });
  return (
    <Loaded query={stores} what="the stores">
      {(all) => {
        const store = all.find((it) => it.name === search.get("store")) ?? all[0];
        if (!store) {
          return (
            <Empty icon={Database} title="This topology keeps no state">
              <p>Add a table or an aggregate, and its rows can be looked up here.</p>
            </Empty>
          );
        }
        return (
          <div className="browser">
            <aside className="browser-list">
              <nav aria-label="Stores">
                {all.map((it) => (
                  <Link
                    key={it.name}
                    href={`/topologies/${name}/stores?store=${it.name}`}
                    aria-current={it === store ? "page" : undefined}
                  >
                    <span className="clip grow">{it.name}</span>
                    <span className="hint">{formatLabel(it.kind).toLowerCase()}</span>
                  </Link>
                ))}
              </nav>
            </aside>
            <StoreView key={store.name} topology={name} store={store} />
          </div>
        );
      }}
    </Loaded>
  );
}

async function readPage(name: string, node: string, query: Selection): Promise<Schemas["StorePage"]> {
  try {
    const request = api.GET("/topologies/{name}/stores/{node}", {
      params: { path: { name, node }, query },
      parseAs: "text",
    });
    const answer = await exactBody<Schemas["StoreAnswer"]>(request);
    return "items" in answer ? answer : { items: [answer] };
  } catch (error) {
    if (query.key !== undefined && error instanceof ApiFailure && error.status === 404) return { items: [] };
    throw error;
  }
}

const windowColumn: Column<Row> = {
  title: "Window (UTC)",
  className: "time",
  cell: ({ window }) => window && formatWindow(window),
};
const timeColumn: Column<Row> = { title: "Time (UTC)", className: "time", cell: (row) => formatTime(row.timestamp) };

function StoreView({ topology, store }: { topology: string; store: Schemas["StoreInfo"] }) {
  const [mode, setMode] = useState<(typeof MODES)[number]>("Key");
  const [selection, setSelection] = useState<Selection>({});
  const isWindowed = store.kind === "window" || store.kind === "session";
  const hasTime = isWindowed || store.kind === "versioned";
  const pages = useInfiniteQuery({
    queryKey: ["store", topology, store.name, selection],
    queryFn: ({ pageParam }) => readPage(topology, store.name, { ...selection, after: pageParam }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    refetchInterval: (query) => (query.state.data?.pages.length ?? 1) === 1 && POLL_MS,
  });

  function search(form: FormData) {
    const given = [...form].filter(([, text]) => text !== "") as [string, string][];
    setSelection(
      Object.fromEntries(given.map(([name, text]) => [name, name in timeFields ? Date.parse(`${text}Z`) : text])),
    );
  }

  return (
    <div className="pane">
      <form
        className="filters"
        onSubmit={(event) => {
          event.preventDefault();
          search(new FormData(event.currentTarget));
        }}
      >
        <Segmented label="Look up by" options={MODES} value={mode} onChange={setMode} />
        {Object.entries(keyFields[mode]).map(([name, label]) => (
          <input
            key={name}
            name={name}
            aria-label={label}
            placeholder={name === "key" ? "All keys" : label}
            spellCheck={false}
            size={mode === "Range" ? 9 : 22}
          />
        ))}
        {hasTime &&
          Object.entries(timeFields).map(([name, label]) => (
            <Labelled key={name} label={label}>
              <input name={name} type="datetime-local" />
            </Labelled>
          ))}
        <Button type="submit" icon={Search}>
          Look up
        </Button>
      </form>
      <Loaded query={pages} what="the rows">
        {({ pages: loaded }) => {
          const items = loaded.flatMap((page) => page.items);
          const rows = items.map((item): Row => (isWindowed ? { ...item, ...asObject(item.key) } : item));
          if (rows.length === 0) {
            return (
              <Empty icon={Database} title="No rows">
                <p>
                  {Object.keys(selection).length > 0
                    ? 'Nothing matches. A key is text or JSON, so 7 and "7" differ.'
                    : "Rows appear once records are committed."}
                </p>
              </Empty>
            );
          }
          return (
            <>
              <RecordTable<Row>
                label="Rows"
                items={rows}
                columns={[...keyAndValue, isWindowed ? windowColumn : timeColumn]}
                identify={({ key, window, timestamp }) => JSON.stringify([key, window ?? (hasTime && timestamp)])}
                details={({ key, value, timestamp, validTo }) => ({ key, value, timestamp, "valid to": validTo })}
              />
              <div className="row hint">
                {plural(rows.length, "row")} from {plural(store.partitions, "partition")}
                {pages.hasNextPage && (
                  <Button
                    className="small"
                    disabled={pages.isFetchingNextPage}
                    onClick={() => void pages.fetchNextPage()}
                  >
                    Load more
                  </Button>
                )}
              </div>
            </>
          );
        }}
      </Loaded>
    </div>
  );
}
