/** The node gives totals; rates are the differences between readings that the console takes while it is open. */

import { useQuery } from "@tanstack/react-query";
import { own } from "../json";
import { inputsOf, splitOutput, type Topology } from "../topology/model";
import { api, body, queryClient, POLL_MS, type Schemas } from "./client";
import { named } from "./queries";

export const HISTORY_MS = 5 * 60_000;
const RATE_SPAN_READINGS = 3;

export type Reading = Schemas["TopologyCounters"] & { at: number };
export type Total = (reading: Reading) => number;

export function useReadings(name: string): Reading[] {
  const queryKey = ["readings", name];
  const { data } = useQuery({
    queryKey,
    queryFn: async () => {
      const counters = await body(api.GET("/topologies/{name}/metrics", named(name)));
      const at = Date.now();
      const earlier = queryClient.getQueryData<Reading[]>(queryKey) ?? [];
      return [...earlier.filter((reading) => at - reading.at < HISTORY_MS), { ...counters, at }];
    },
    refetchInterval: (query) => ((query.state.data?.length ?? 0) < RATE_SPAN_READINGS ? POLL_MS / 2 : POLL_MS),
    structuralSharing: false,
  });
  return data ?? [];
}

/** How much `total` grew over the few readings up to `end`. A total falls when a worker goes; that counts as 0. */
export function growth(readings: Reading[], total: Total, end = readings.length - 1): number | undefined {
  const [before, after] = [readings[Math.max(0, end - RATE_SPAN_READINGS)], readings[end]];
  return before && after && before !== after ? Math.max(0, total(after) - total(before)) : undefined;
}

export function rate(readings: Reading[], total: Total, end?: number): number | undefined {
  const seconds = growth(readings, (reading) => reading.at / 1000, end);
  return seconds ? (growth(readings, total, end) ?? 0) / seconds : undefined;
}

/** What has left by an output, named as in `from`. What leaves by `late` is what was dropped as late. */
export function outputTotal(output: string): Total {
  const [id, port] = splitOutput(output);
  return (reading) => {
    const node = own(reading.nodes, id);
    return (port === undefined ? node?.records_out : own(node?.branches ?? node?.dropped, port)) ?? 0;
  };
}

export function sourcesTotal(topology: Topology): Total {
  const sources = topology.nodes.filter((node) => inputsOf(node).length === 0);
  return (reading) => sources.reduce((sum, node) => sum + outputTotal(node.id)(reading), 0);
}

export const dropsOf = (readings: Reading[], id: string) =>
  Object.entries(own(readings.at(-1)?.nodes, id)?.dropped ?? {});
