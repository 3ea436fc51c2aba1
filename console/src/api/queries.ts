/** What several pages read from the node. */

import { useMutation, useQuery, useSuspenseQuery } from "@tanstack/react-query";
import { Catalog } from "../topology/catalog";
import type { Topology } from "../topology/model";
import { api, body, POLL_MS, queryClient, type Schemas } from "./client";

export const named = (name: string) => ({ params: { path: { name } } });

export function useAbout() {
  return useQuery({
    queryKey: ["about"],
    queryFn: () => body(api.GET("/")),
    staleTime: Infinity,
    refetchInterval: (query) => query.state.error !== null && POLL_MS,
  });
}

/** Spread on a button that changes something: it is disabled, and says why, for a token that may only read. */
export function useAdminOnly(): { disabled?: true; title?: string } {
  return useAbout().data?.role === "admin" ? {} : { disabled: true, title: "Your token may only read" };
}

export function useHealth() {
  return useQuery({
    queryKey: ["health"],
    queryFn: async () => {
      const { data, error } = await api.GET("/health");
      return data ?? (error as Schemas["Health"]);
    },
    refetchInterval: 2 * POLL_MS,
  });
}

export function useCatalog(): Catalog {
  return useSuspenseQuery({
    queryKey: ["catalog"],
    queryFn: async () => new Catalog(await body(api.GET("/schema/topology.json"))),
    staleTime: Infinity,
  }).data;
}

export function useTopics() {
  return useQuery({ queryKey: ["topics"], queryFn: () => body(api.GET("/topics")), staleTime: POLL_MS });
}

export function useStatus(name: string) {
  return useQuery({
    queryKey: ["status", name],
    queryFn: () => body(api.GET("/topologies/{name}/status", named(name))),
    refetchInterval: POLL_MS / 2,
  });
}

export function useDefinition(name: string, version: number | undefined) {
  return useQuery({
    queryKey: ["definition", name, version],
    queryFn: async () => (await body(api.GET("/topologies/{name}", named(name)))) as Topology,
    enabled: version !== undefined,
  });
}

/** A change to the cluster, after which everything on the page is read again. */
export function useChange<Input = void, Output = unknown>(
  change: (input: Input) => Promise<Output>,
  onDone?: (output: Output) => void,
) {
  return useMutation({
    mutationFn: change,
    onSuccess(output) {
      onDone?.(output);
      void queryClient.invalidateQueries({ predicate: (query) => query.queryKey[0] !== "catalog" });
    },
  });
}
