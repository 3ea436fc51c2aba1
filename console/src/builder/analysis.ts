/** What the server makes of the open draft, asked again shortly after each change. */

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { createContext, use, useEffect, useState } from "react";
import { POLL_MS, type Diagnostic, type Schemas } from "../api/client";
import { ask, type EditorRequest } from "../api/editor";
import { own, parseExact } from "../json";
import { inputsOf } from "../topology/model";
import { currentTopology, editorRequest, useBuilder } from "./store";

const SETTLE_MS = 80;
const NO_DIAGNOSTICS: Diagnostic[] = [];

export interface Analysis {
  diagnostics: Diagnostic[];
  /** Whether `diagnostics` are about the draft as it is now; only then may a fix be applied. */
  isCurrent: boolean;
  /** Whether there is a verdict at all, if only on an earlier state of the draft. */
  isChecked: boolean;
  isPreviewing: boolean;
  /** What could not be checked. */
  notes: string[];
  error: Error | null;
  sources: Record<string, Schemas["SourcePreview"]>;
  preview: (node: string) => Schemas["NodePreview"] | undefined;
}

export const AnalysisContext = createContext<Analysis | null>(null);
export const useAnalysis = () => use(AnalysisContext)!;

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

/** The records of the sources are what a typed sample starts from. */
const sourceIds = () => currentTopology().nodes.flatMap((node) => (inputsOf(node).length === 0 ? node.id : []));

export function useAnalysisOf(node: string | undefined): Analysis {
  const latest = useBuilder((state) => JSON.stringify(editorRequest(state)));
  const request = useSettled(latest);
  const options = {
    placeholderData: keepPreviousData,
    gcTime: 0,
    // A note says that something, such as a slow broker, could not be asked in time.
    refetchInterval: ({ state }: { state: { error: Error | null; data?: { notes?: string[] } } }) =>
      Boolean(state.error ?? state.data?.notes?.length) && POLL_MS,
  };
  const validation = useQuery({
    queryKey: ["validate", request],
    queryFn: () => ask("validate", parseExact(request) as EditorRequest),
    ...options,
  });
  const {
    data: preview,
    error,
    isFetching,
  } = useQuery({
    queryKey: ["preview", request, node],
    queryFn: () => ask("preview", { ...(parseExact(request) as EditorRequest), only: [node!, ...sourceIds()] }),
    enabled: node !== undefined,
    ...options,
  });
  return {
    diagnostics: validation.data?.diagnostics ?? NO_DIAGNOSTICS,
    isCurrent: request === latest && validation.isSuccess && !validation.isPlaceholderData,
    isChecked: validation.data !== undefined,
    isPreviewing: isFetching,
    notes: [...new Set([...(validation.data?.notes ?? []), ...(preview?.notes ?? [])])],
    error: validation.error ?? error,
    sources: preview?.sources ?? {},
    preview: (id) => own(preview?.nodes, id),
  };
}

export const isError = (diagnostic: Diagnostic) => diagnostic.severity === "error";
