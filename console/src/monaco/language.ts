/** Monaco's side of the expression language. Every answer comes from the server. */

import type { Diagnostic, Schemas } from "../api/client";
import { ask, type EditorRequest } from "../api/editor";
import { editorRequest } from "../builder/store";
import { monaco, rangeOf, type Model } from "./core";

export const LANGUAGE = "millrace-expression";

/** Where in the topology an expression stands. */
export interface Site {
  node: string | undefined;
  field: string;
}

export const sites = new WeakMap<Model, Site>();
/** The problems of a model, with the version of its text that they are about. */
export const knownProblems = new WeakMap<Model, { version: number; problems: Diagnostic[] }>();

export function requestFor(model: Model, position?: monaco.Position): EditorRequest {
  return {
    ...editorRequest(),
    ...sites.get(model),
    expression: model.getValue(),
    offset: position && model.getOffsetAt(position),
  };
}

export function problemRange(model: Model, { start, end }: Diagnostic): monaco.Range {
  return rangeOf(model, start ?? 0, end ?? model.getValueLength());
}

/** Markdown in which only code between backticks is marked up: field names in it are users' data. */
function plain(text: string): monaco.IMarkdownString {
  const escaped = (part: string) => part.replace(/[!-/:-@[-`{-~]/g, "\\$&").replaceAll("\n", "  \n");
  return {
    value: text
      .split(/(`[^`\n]+`)/)
      .map((part, index) => (index % 2 ? part : escaped(part)))
      .join(""),
  };
}

/** One line of code, which cannot end its own fence. */
function code(text: string, language = ""): monaco.IMarkdownString {
  return { value: `~~~${language}\n${text.replaceAll("\n", " ").replace(/^\s*~/, "\u200b~")}\n~~~` };
}

const { CompletionItemKind: Kind } = monaco.languages;
const kinds: Record<string, monaco.languages.CompletionItemKind> = {
  field: Kind.Field,
  method: Kind.Method,
  function: Kind.Function,
  variable: Kind.Variable,
  value: Kind.Constant,
  type: Kind.Class,
};

function suggestion(
  model: Model,
  position: monaco.Position,
  item: Schemas["CompletionItem"],
  rank: number,
): monaco.languages.CompletionItem {
  const range = rangeOf(model, item.start, item.end);
  const typed = model.getValueInRange(range.setEndPosition(position.lineNumber, position.column));
  return {
    label: { label: item.label, detail: `  ${item.type}`, description: item.origin === "builtin" ? "" : item.origin },
    kind: kinds[item.kind] ?? Kind.Keyword,
    insertText: item.insertText,
    range,
    // The server has chosen and ordered them, and is asked again at each key.
    filterText: typed,
    sortText: String(rank).padStart(5, "0"),
    documentation: item.documentation ? plain(item.documentation) : undefined,
  };
}

monaco.languages.register({ id: LANGUAGE });

monaco.languages.setLanguageConfiguration(LANGUAGE, {
  brackets: [
    ["(", ")"],
    ["[", "]"],
    ["{", "}"],
  ],
  colorizedBracketPairs: [],
  autoClosingPairs: ["()", "[]", "{}", "''"].map(([open = "", close = ""]) => ({ open, close })),
});

monaco.languages.registerCompletionItemProvider(LANGUAGE, {
  triggerCharacters: [".", "#", "'"],
  async provideCompletionItems(model, position) {
    const answer = await ask("complete", requestFor(model, position)).catch(() => undefined);
    return {
      suggestions: answer?.items.map((item, rank) => suggestion(model, position, item, rank)) ?? [],
      incomplete: true,
    };
  },
});

monaco.languages.registerHoverProvider(LANGUAGE, {
  async provideHover(model, position) {
    const hover = await ask("hover", requestFor(model, position)).catch(() => undefined);
    if (!hover?.type && !hover?.documentation) return null;
    const { start, end, type, origin, documentation, value } = hover;
    const contents = [
      type ? code(origin && origin !== "builtin" ? `${type}  (${origin})` : type) : [],
      documentation ? plain(documentation) : [],
      value === undefined ? [] : code(`= ${JSON.stringify(value).slice(0, 600)}`),
    ];
    return { range: rangeOf(model, start ?? 0, end ?? 0), contents: contents.flat() };
  },
});

monaco.languages.registerCodeActionProvider(LANGUAGE, {
  provideCodeActions(model, range) {
    const known = knownProblems.get(model);
    const problems = known?.version === model.getVersionId() ? known.problems : [];
    const actions = problems.flatMap((problem): monaco.languages.CodeAction[] => {
      const { fix } = problem;
      if (typeof fix !== "string" || !monaco.Range.areIntersectingOrTouching(range, problemRange(model, problem)))
        return [];
      const textEdit = { range: model.getFullModelRange(), text: fix };
      const edits = [{ resource: model.uri, versionId: model.getVersionId(), textEdit }];
      return [{ title: `Change to ${fix}`, kind: "quickfix", isPreferred: true, edit: { edits } }];
    });
    return { actions, dispose() {} };
  },
});
