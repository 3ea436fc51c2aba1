/** Monaco with only the features that the console uses. Everything in this folder is loaded lazily. */

import * as monaco from "monaco-editor/editor";
import "monaco-editor/editor/contrib/suggest/browser/suggestController";
import EditorWorker from "monaco-editor/editor/editor.worker?worker";
import "monaco-editor/features/bracketMatching/register";
import "monaco-editor/features/codeAction/register";
import "monaco-editor/features/codicon/register";
import "monaco-editor/features/hover/register";
import "monaco-editor/features/placeholderText/register";
import "monaco-editor/features/wordOperations/register";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import type { Diagnostic } from "../api/client";
import { useTheme, type Theme } from "../theme";
import "./monaco.css";

export { monaco };
export type Editor = monaco.editor.IStandaloneCodeEditor;
export type Model = monaco.editor.ITextModel;

self.MonacoEnvironment = { getWorker: () => new EditorWorker() };

/** Monaco's themes take only hex colours, so these are read off the style sheet. */
function colour(variable: string): string {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${variable})`;
  const channels = getComputedStyle(probe).color.match(/\d+/g) ?? [];
  probe.remove();
  return (
    "#" +
    channels
      .slice(0, 3)
      .map((channel) => Number(channel).toString(16).padStart(2, "0"))
      .join("")
  );
}

function applyTheme(theme: Theme) {
  const tokens = {
    "": "text",
    property: "text",
    string: "good",
    number: "info",
    keyword: "violet",
    delimiter: "faint",
    comment: "faint",
  };
  monaco.editor.defineTheme("millrace", {
    base: theme === "dark" ? "vs-dark" : "vs",
    inherit: false,
    rules: Object.entries(tokens).map(([token, variable]) => ({ token, foreground: colour(variable) })),
    colors: {
      focusBorder: "#00000000",
      "editor.background": colour("surface"),
      "editor.foreground": colour("text"),
      "editor.selectionBackground": colour("accent") + "38",
      "editorLineNumber.foreground": colour("faint"),
      "editorLineNumber.activeForeground": colour("text"),
      "editorIndentGuide.background1": colour("line"),
      "editorWidget.background": colour("raised"),
      "editorWidget.border": colour("line-strong"),
      "editorSuggestWidget.selectedBackground": colour("accent") + "28",
      "editorSuggestWidget.selectedForeground": colour("text"),
      "editorSuggestWidget.selectedIconForeground": colour("text"),
      "editorSuggestWidget.highlightForeground": colour("accent"),
      "editorSuggestWidget.focusHighlightForeground": colour("accent"),
      "editorError.foreground": colour("error"),
      "editorWarning.foreground": colour("warning"),
    },
  });
  monaco.editor.setTheme("millrace");
}

applyTheme(useTheme.getState());
useTheme.subscribe(applyTheme);
void document.fonts.load('12px "JetBrains Mono Variable"').then(() => monaco.editor.remeasureFonts());

const commonOptions: monaco.editor.IStandaloneEditorConstructionOptions = {
  automaticLayout: true,
  fontFamily: '"JetBrains Mono Variable", ui-monospace, monospace',
  fontSize: 12,
  lineHeight: 19,
  tabSize: 2,
  minimap: { enabled: false },
  scrollBeyondLastLine: false,
  overviewRulerLanes: 0,
  overviewRulerBorder: false,
  renderLineHighlight: "none",
  fixedOverflowWidgets: true,
  wordBasedSuggestions: "off",
  folding: false,
  wordWrap: "on",
  wrappingIndent: "indent",
  // Tab leaves the editor, as it does any other field.
  tabFocusMode: true,
  padding: { top: 6, bottom: 6 },
  scrollbar: { verticalScrollbarSize: 8, useShadows: false, alwaysConsumeMouseWheel: false },
};

/** An editor in the element that `host` is given to. `onTyped` hears the user's changes, and not those of `show`. */
export function useEditor(
  options: monaco.editor.IStandaloneEditorConstructionOptions,
  onTyped: (text: string) => void,
) {
  const host = useRef<HTMLDivElement>(null);
  const [editor, setEditor] = useState<Editor>();
  const typed = useEffectEvent(onTyped);
  const create = useEffectEvent(() => monaco.editor.create(host.current!, { ...commonOptions, ...options }));
  useEffect(() => {
    const created = create();
    created.getModel()?.setEOL(monaco.editor.EndOfLineSequence.LF);
    created.onDidChangeModelContent((change) => change.isFlush || typed(created.getValue()));
    // eslint-disable-next-line react-hooks/set-state-in-effect -- an editor cannot be made before its element is
    setEditor(created);
    return () => created.dispose();
  }, []);
  return { host, editor };
}

/** Puts in text that changed elsewhere. */
export function show(editor: Editor, text: string) {
  if (editor.getValue() === text) return;
  const view = editor.saveViewState();
  editor.setValue(text);
  editor.getModel()?.setEOL(monaco.editor.EndOfLineSequence.LF);
  editor.restoreViewState(view);
}

export function rangeOf(model: Model, start: number, end: number): monaco.Range {
  return monaco.Range.fromPositions(model.getPositionAt(start), model.getPositionAt(end));
}

export function mark(model: Model, problems: { problem: Diagnostic; range: monaco.Range }[]) {
  const markers = problems.map(({ problem: { severity, message }, range }) => ({
    ...range,
    message,
    severity: severity === "error" ? monaco.MarkerSeverity.Error : monaco.MarkerSeverity.Warning,
  }));
  monaco.editor.setModelMarkers(model, "millrace", markers);
}
