import { Keyboard } from "lucide-react";
import { Fragment, useState } from "react";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";

const KEYS: Record<string, string[]> = {
  "Add an operator, or go to a node, by name": ["Ctrl K"],
  "Go to the next error, or else warning": ["F8"],
  "Go to a node, select it, move it": ["Tab", "Enter", "Arrows"],
  "Go to the selected node’s first field": ["E"],
  "Close the drawer": ["Escape"],
  "Undo, redo": ["Ctrl Z", "Ctrl Shift Z"],
  "Copy, cut, paste, duplicate": ["Ctrl C", "Ctrl X", "Ctrl V", "Ctrl D"],
  "Select all, select an area": ["Ctrl A", "Shift and drag"],
  "Delete the selection": ["Delete"],
  "In an expression: suggestions, quick fix": ["Ctrl Space", "Ctrl ."],
};

export function KeysButton() {
  const [open, setOpen] = useState(false);
  return (
    <>
      <IconButton id="keys" icon={Keyboard} label="Keyboard shortcuts" keys="?" onClick={() => setOpen(true)} />
      {open && (
        <Dialog title="Keyboard shortcuts" onClose={() => setOpen(false)}>
          <dl className="keys">
            {Object.entries(KEYS).map(([action, keys]) => (
              <Fragment key={action}>
                <dt>{action}</dt>
                <dd className="row chips">
                  {keys.map((key) => (
                    <kbd key={key}>{key}</kbd>
                  ))}
                </dd>
              </Fragment>
            ))}
          </dl>
          <p className="hint">On a Mac, use Cmd for Ctrl.</p>
        </Dialog>
      )}
    </>
  );
}
