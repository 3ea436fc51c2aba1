import type { ComponentProps, ReactNode } from "react";
import { formatLabel } from "../format";

const stateTones: Record<string, string> = {
  RUNNING: "good",
  UP: "good",
  FAILED: "error",
  DOWN: "error",
  STALLED: "warning",
  LEAVING: "warning",
  RESTORING: "info",
  RESTARTING: "info",
  UNASSIGNED: "info",
  WAITING: "warning",
  REPLAYING: "info",
  REPLAYED: "good",
};

export function StateBadge({ state }: { state: string }) {
  return <span className={`badge dotted ${stateTones[state] ?? ""}`}>{formatLabel(state.toLowerCase())}</span>;
}

export function Page({ title, actions, children }: { title: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <div className="page">
      <title>{`${title} · Millrace`}</title>
      <header className="page-header">
        <h1>{title}</h1>
        {actions}
      </header>
      {children}
    </div>
  );
}

/** A heading that starts with `>` is aligned to the right, as its numbers are. */
export function Table({ label, columns, children }: { label: string; columns: string[]; children: ReactNode }) {
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} className={column.startsWith(">") ? "number" : undefined}>
                {column.replace(/^>/, "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Labelled({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    <div className="field">
      <label className="field">
        <span className="field-label">{label}</span>
        {children}
      </label>
      {hint && <p className="hint">{hint}</p>}
    </div>
  );
}

interface SelectProps extends Omit<ComponentProps<"select">, "onChange"> {
  value: string;
  options: Iterable<string>;
  /** The text of an option for "", if there is to be one. */
  none?: string;
  onChange: (value: string) => void;
}

/** Shows its value even when that is not among the options. */
export function Select({ value, options, none, onChange, ...rest }: SelectProps) {
  return (
    <select value={value} onChange={(event) => onChange(event.target.value)} {...rest}>
      {none !== undefined && <option value="">{none}</option>}
      {[...new Set([...options, value])].filter(Boolean).map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

interface SegmentedProps<T> {
  label: string;
  options: readonly T[];
  value: T;
  onChange: (value: T) => void;
}

export function Segmented<T extends string>({ label, options, value, onChange }: SegmentedProps<T>) {
  return (
    <div className="segmented" role="group" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}
