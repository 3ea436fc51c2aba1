import { useId, useState, type ComponentProps } from "react";

interface TextInputProps extends Omit<ComponentProps<"input">, "value" | "onChange"> {
  text: string;
  onText: (text: string) => void;
  suggestions?: string[];
}

/** Shows what was typed while it has the focus, so that a half-typed number or list is not rewritten. */
export function TextInput({ text, onText, suggestions, ...rest }: TextInputProps) {
  const [typed, setTyped] = useState<string>();
  const list = useId();
  return (
    <>
      <input
        spellCheck={false}
        autoComplete="off"
        list={suggestions && list}
        value={typed ?? text}
        onChange={({ target }) => {
          setTyped(target.value);
          onText(target.value);
        }}
        onBlur={() => setTyped(undefined)}
        {...rest}
      />
      {suggestions && (
        <datalist id={list}>
          {suggestions.map((suggestion) => (
            <option key={suggestion} value={suggestion} />
          ))}
        </datalist>
      )}
    </>
  );
}

interface NameInputProps {
  label: string;
  name: string;
  taken: string[];
  pattern?: string;
  className?: string;
  onRename: (name: string) => void;
}

/** A name that others refer to. It changes on Enter or on leaving it, and only to one that is free. */
export function NameInput({ label, name, taken, pattern, className, onRename }: NameInputProps) {
  const [typed, setTyped] = useState<string>();

  function objection(wanted: string): string {
    if (wanted !== name && taken.includes(wanted)) return `“${wanted}” is taken; choose another name.`;
    return new RegExp(pattern ?? ".").test(wanted) ? "" : "Use letters, digits, - and _.";
  }

  function commit() {
    if (typed !== undefined && typed !== name && !objection(typed)) onRename(typed);
    setTyped(undefined);
  }

  return (
    <input
      aria-label={label}
      className={className}
      spellCheck={false}
      autoComplete="off"
      ref={(input) => input?.setCustomValidity(typed === undefined ? "" : objection(typed))}
      value={typed ?? name}
      onChange={({ target }) => setTyped(target.value)}
      onBlur={commit}
      onKeyDown={({ key, currentTarget }) => {
        if (key === "Enter" && currentTarget.reportValidity()) commit();
        if (key === "Escape") setTyped(undefined);
      }}
    />
  );
}
