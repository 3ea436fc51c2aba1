import { findNodeAtLocation, parseTree, type Node } from "jsonc-parser";
import "monaco-editor/features/find/register";
import { useEffect, useRef } from "react";
import { useAnalysis } from "../builder/analysis";
import { currentTopology, editDraft, useBuilder } from "../builder/store";
import { fromPointer, pretty } from "../json";
import type { Catalog } from "../topology/catalog";
import { arranged } from "../topology/layout";
import { findNode, readTopology, withoutPositions, type Topology } from "../topology/model";
import { Notice } from "../ui/states";
import { mark, monaco, rangeOf, show, useEditor, type Model } from "./core";

const LANGUAGE = "millrace-topology";

monaco.languages.register({ id: LANGUAGE });
monaco.languages.setLanguageConfiguration(LANGUAGE, {
  colorizedBracketPairs: [],
  brackets: [
    ["[", "]"],
    ["{", "}"],
  ],
});
monaco.languages.setMonarchTokensProvider(LANGUAGE, {
  tokenizer: {
    root: [
      [/"(?:[^"\\]|\\.)*"(?=\s*:)/, "property"],
      [/"(?:[^"\\]|\\.)*"?/, "string"],
      [/-?\d[\d.eE+-]*/, "number"],
      [/true|false|null/, "keyword"],
      [/\/\/.*/, "comment"],
      [/[{}[\],:]/, "delimiter"],
    ],
  },
});

/** Where the value at a pointer is written, or else the opening bracket of the nearest thing around it. */
function rangeAt(model: Model, tree: Node, pointer: string): monaco.Range {
  let found = tree;
  for (const step of fromPointer(pointer)) {
    found = findNodeAtLocation(found, [found.type === "array" ? Number(step) : step]) ?? found;
  }
  return rangeOf(model, found.offset, found.offset + (found.children ? 1 : found.length));
}

/** The text leaves positions out, so each node takes back the one it had. */
function withPositionsOf(before: Topology, typed: Topology, catalog: Catalog): Topology {
  const sameCount = before.nodes.length === typed.nodes.length;
  const nodes = typed.nodes.map((node, index) => {
    const earlier = findNode(before, node.id) ?? (sameCount ? before.nodes[index] : undefined);
    return { ...node, ui: node.ui ?? earlier?.ui };
  });
  return arranged({ ...typed, nodes }, catalog);
}

function attempt(text: string): { typed?: Topology; objection?: string } {
  try {
    return { typed: readTopology(text) };
  } catch (error) {
    return { objection: (error as Error).message };
  }
}

export default function JsonView({ catalog }: { catalog: Catalog }) {
  const { topology, unread } = useBuilder((state) => state.draft);
  const visited = useBuilder((state) => state.visited);
  const { diagnostics, isCurrent } = useAnalysis();
  const typedHere = useRef<Topology>(undefined);

  const { host, editor } = useEditor(
    { language: LANGUAGE, ariaLabel: "Topology JSON", lineNumbersMinChars: 4 },
    (text) => {
      const { typed } = attempt(text);
      typedHere.current = typed && withPositionsOf(currentTopology(), typed, catalog);
      editDraft(typedHere.current ? { topology: typedHere.current, unread: undefined } : { unread: text }, "json");
    },
  );

  useEffect(() => {
    if (!editor || (topology === typedHere.current && unread === undefined)) return;
    typedHere.current = undefined;
    show(editor, unread ?? pretty(withoutPositions(topology)));
  }, [editor, topology, unread]);

  useEffect(() => {
    const model = editor?.getModel();
    const tree = model && parseTree(model.getValue());
    if (!tree || !isCurrent) return;
    mark(
      model,
      diagnostics.map((problem) => ({ problem, range: rangeAt(model, tree, problem.pointer) })),
    );
  }, [editor, diagnostics, isCurrent]);

  useEffect(() => {
    const model = editor?.getModel();
    const tree = model && parseTree(model.getValue());
    if (tree && visited) editor?.revealRangeInCenter(rangeAt(model, tree, visited.pointer));
  }, [editor, visited]);

  return (
    <div className="json-view nokey">
      <div ref={host} className="json-editor" />
      {unread !== undefined && (
        <Notice tone="error">{attempt(unread).objection} The canvas keeps the last version that could be read.</Notice>
      )}
    </div>
  );
}
