import { X } from "lucide-react";
import { useEffect, useId, useRef, type ReactNode } from "react";
import { Button, IconButton } from "./Button";
import { Failure } from "./states";

interface Props {
  title: string;
  onClose: () => void;
  /** The button that submits it; a dialog that only informs has none. */
  action?: { label: string; run: () => void; danger?: boolean; disabled?: boolean; title?: string };
  /** How the action is going. */
  progress?: { isPending: boolean; error: Error | null };
  children: ReactNode;
}

export function Dialog({ title, onClose, action, progress, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, textarea, select")?.focus();
  }, []);
  const close = () => dialog.current?.close();
  return (
    <dialog ref={dialog} className="dialog nokey" aria-labelledby={heading} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          action?.run();
        }}
      >
        <header>
          <h2 id={heading}>{title}</h2>
          <IconButton icon={X} label="Close" onClick={close} />
        </header>
        <div className="dialog-body">
          {children}
          {progress?.error && <Failure error={progress.error} />}
        </div>
        {action && (
          <footer>
            <Button onClick={close}>Cancel</Button>
            <Button
              type="submit"
              tone={action.danger ? "danger" : "primary"}
              disabled={action.disabled || progress?.isPending}
              title={action.title}
            >
              {action.label}
            </Button>
          </footer>
        )}
      </form>
    </dialog>
  );
}
