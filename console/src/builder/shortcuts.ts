import { useEffect } from "react";
import type { Catalog } from "../topology/catalog";
import { remove } from "../topology/edits";
import { paste, selectionText } from "./actions";
import { currentTopology, edit, redo, select, undo, useBuilder } from "./store";

const isTyping = ({ target }: Event) =>
  target instanceof Element && target.closest("input, textarea, select, dialog, .monaco-editor") !== null;

const focus = (selector: string) => document.querySelector<HTMLElement>(selector)?.focus();
const press = (selector: string) => document.querySelector<HTMLElement>(selector)?.click();

export function useShortcuts(catalog: Catalog) {
  useEffect(() => {
    const anywhere: Record<string, () => void> = {
      "mod+k": () => focus(".palette input"),
      f8: () => press(".problems button"),
    };
    const onCanvas: Record<string, () => void> = {
      "mod+z": undo,
      "mod+shift+z": redo,
      "mod+y": redo,
      "mod+a": () => select(currentTopology().nodes.map((node) => node.id)),
      "mod+d": () => paste(selectionText(), catalog),
      e: () => focus(".drawer :is(.native-edit-context, .inputarea, input:not([aria-label='Id']))"),
      "shift+?": () => press("#keys"),
      escape: () => select([]),
    };
    const onKey = (event: KeyboardEvent) => {
      if (event.altKey) return;
      const keys =
        (event.ctrlKey || event.metaKey ? "mod+" : "") + (event.shiftKey ? "shift+" : "") + event.key?.toLowerCase();
      const action = anywhere[keys] ?? (isTyping(event) ? undefined : onCanvas[keys]);
      if (!action) return;
      event.preventDefault();
      event.stopPropagation();
      action();
    };
    const onCopy = (event: ClipboardEvent) => {
      const { selected } = useBuilder.getState();
      if (isTyping(event) || selected.length === 0 || getSelection()?.toString()) return;
      event.preventDefault();
      event.clipboardData?.setData("text/plain", selectionText());
      if (event.type === "cut") edit((topology) => remove(topology, selected, [], catalog));
    };
    const onPaste = (event: ClipboardEvent) => {
      if (!isTyping(event)) paste(event.clipboardData?.getData("text/plain") ?? "", catalog);
    };
    const listening = new AbortController();
    const { signal } = listening;
    document.addEventListener("keydown", onKey, { signal, capture: true });
    document.addEventListener("copy", onCopy, { signal });
    document.addEventListener("cut", onCopy, { signal });
    document.addEventListener("paste", onPaste, { signal });
    return () => listening.abort();
  }, [catalog]);
}
