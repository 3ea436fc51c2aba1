import { useEffect, useLayoutEffect } from "react";
import type { Diagnostic } from "../api/client";
import { ask } from "../api/editor";
import { mark, rangeOf, show, useEditor, type Editor } from "./core";
import { knownProblems, LANGUAGE, problemRange, requestFor, sites, type Site } from "./language";

const MIN_HEIGHT = 50;
const MAX_GROWN_HEIGHT = 240;

interface Props {
  site: Site;
  label: string;
  text: string;
  placeholder: string;
  /** Undefined while the server has yet to judge this text. */
  problems: Diagnostic[] | undefined;
  onText: (text: string) => void;
}

/** Colours the text by the server's tokens, now and after each change. */
function keepColoured(editor: Editor) {
  const model = editor.getModel()!;
  const colours = editor.createDecorationsCollection();
  async function colour() {
    const version = model.getVersionId();
    const answer = await ask("tokens", requestFor(model)).catch(() => undefined);
    if (!answer || model.isDisposed() || model.getVersionId() !== version) return;
    colours.set(
      answer.tokens.map(({ start, end, type, modifiers }) => ({
        range: rangeOf(model, start, end),
        options: { inlineClassName: [type, ...modifiers].map((name) => `token-${name}`).join(" ") },
      })),
    );
  }
  void colour();
  const listener = model.onDidChangeContent(() => void colour());
  return () => {
    listener.dispose();
    colours.clear();
  };
}

export default function ExpressionEditor({ site, label, text, placeholder, problems, onText }: Props) {
  const { host, editor } = useEditor(
    {
      language: LANGUAGE,
      value: text,
      ariaLabel: label,
      placeholder,
      lineNumbers: "off",
      lineDecorationsWidth: 8,
      guides: { indentation: false },
      quickSuggestions: { other: "on", strings: "on", comments: "on" },
      suggest: { showWords: false, showStatusBar: false, insertMode: "replace" },
      suggestLineHeight: 22,
    },
    onText,
  );

  useLayoutEffect(() => editor && show(editor, text), [editor, text]);

  useEffect(() => {
    if (!editor?.getModel()) return;
    sites.set(editor.getModel()!, site);
    return keepColoured(editor);
  }, [editor, site]);

  // It grows with its text. Dragging the corner sets `height`, which then wins.
  useEffect(() => {
    const fit = () => {
      const height = Math.min(Math.max(editor?.getContentHeight() ?? 0, MIN_HEIGHT), MAX_GROWN_HEIGHT);
      host.current?.style.setProperty("--grown", `${height}px`);
    };
    fit();
    const listener = editor?.onDidContentSizeChange(fit);
    return () => listener?.dispose();
  }, [editor, host]);

  useEffect(() => {
    const model = editor?.getModel();
    if (!model || !problems) return;
    knownProblems.set(model, { version: model.getVersionId(), problems });
    mark(model, text === "" ? [] : problems.map((problem) => ({ problem, range: problemRange(model, problem) })));
  }, [editor, problems, text]);

  return <div ref={host} className="expression-editor" />;
}
