import { useQuery } from "@tanstack/react-query";
import { api, exactBody, POLL_MS, type Schemas } from "./client";
import type { paths } from "./schema";

export type TopicRecord = Schemas["TopicRecord"];
export type RecordSelection = NonNullable<paths["/topics/{topic}/records"]["get"]["parameters"]["query"]>;

export const placeOf = (record: TopicRecord) => `${record.partition}:${record.offset}`;

export function readRecords(topic: string, query: RecordSelection) {
  const request = api.GET("/topics/{topic}/records", { params: { path: { topic }, query }, parseAs: "text" });
  return exactBody<Schemas["RecordPage"]>(request);
}

export function useRecords(topic: string, selection: RecordSelection, live: boolean) {
  return useQuery({
    queryKey: ["records", topic, selection],
    queryFn: () => readRecords(topic, selection),
    refetchInterval: live && POLL_MS,
    refetchOnWindowFocus: live,
  });
}
