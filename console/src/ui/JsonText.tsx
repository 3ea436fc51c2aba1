import { createScanner } from "jsonc-parser";
import type { ReactNode } from "react";

const MAX_BLOCK_CHARS = 20_000;
const MAX_LINE_CHARS = 300;

function tokenClass(token: string, next: string | undefined): string | undefined {
  if (token.startsWith('"')) return next === ":" ? "token-property" : "token-string";
  if (/^[-\d]/.test(token)) return "token-number";
  return /^[a-z]/.test(token) ? "token-keyword" : undefined;
}

function coloured(text: string, spaced: boolean): ReactNode[] {
  const scanner = createScanner(text);
  const parts: ReactNode[] = [];
  while (scanner.getPosition() < text.length) {
    scanner.scan();
    const token = text.slice(scanner.getTokenOffset(), scanner.getPosition());
    const className = tokenClass(token, text[scanner.getPosition()]);
    parts.push(
      className ? (
        <span key={parts.length} className={className}>
          {token}
        </span>
      ) : (
        token
      ),
    );
    if (spaced && (token === "," || token === ":")) parts.push(" ");
  }
  return parts;
}

/** A value as coloured JSON, on one line or as an indented block. */
export function JsonText({ value, block }: { value: unknown; block?: boolean }) {
  const text = JSON.stringify(value ?? null, null, block ? 2 : undefined);
  const limit = block ? MAX_BLOCK_CHARS : MAX_LINE_CHARS;
  return (
    <span className={block ? "json block" : "json"}>
      {coloured(text.slice(0, limit), !block)}
      {text.length > limit && ` … ${text.length - limit} more characters`}
    </span>
  );
}
