/** JSON that keeps a record's numbers as written: `1.0` is not `1`, and a 64-bit id does not fit a double. */

declare global {
  interface JSON {
    rawJSON(text: string): object;
    isRawJSON(value: unknown): value is { rawJSON: string };
  }
}

export type JsonObject = Record<string, unknown>;
export type Path = readonly (string | number)[];

export function parseExact(text: string): unknown {
  return JSON.parse(text, (_name, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context && String(value) !== context.source ? JSON.rawJSON(context.source) : value,
  );
}

/** What a person typed: JSON if it is that, otherwise plain text, and null if nothing. */
export function parseTyped(text: string): unknown {
  if (text.trim() === "") return null;
  try {
    return parseExact(text);
  } catch {
    return text;
  }
}

/** The inverse of `parseTyped`. */
export function toTyped(value: unknown, indent?: number): string {
  if (value === null || value === undefined) return "";
  return typeof value === "string" && parseTyped(value) === value ? value : JSON.stringify(value, null, indent);
}

export function parseHeaders(text: string): Record<string, string> {
  const headers = parseTyped(text) ?? {};
  if (!isObject(headers)) throw new Error('Headers are a JSON object, such as `{"source": "web"}`.');
  return headers as Record<string, string>;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

export const sameJson = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** A string as it is, nothing as "", and anything else as JSON. */
export const asText = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** A lookup by a name that a user chose, which may be `constructor`. */
export function own<T>(record: Record<string, T> | null | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}

/** A copy of `root` with `value` at `path`; `undefined` removes what is there. */
export function setAt(root: unknown, path: Path, value: unknown): unknown {
  const [step, ...rest] = path;
  if (step === undefined) return value;
  if (typeof step === "number") {
    const item = setAt(asList(root)[step], rest, value);
    return asList(root).toSpliced(step, 1, ...(item === undefined ? [] : [item]));
  }
  const members = { ...asObject(root), [step]: setAt(own(asObject(root), step), rest, value) };
  if (members[step] === undefined) delete members[step];
  return members;
}

export function renameMember<T>(members: Record<string, T>, from: string, to: string): Record<string, T> {
  return Object.fromEntries(Object.entries(members).map(([name, value]) => [name === from ? to : name, value]));
}

export const toPointer = (path: Path): string =>
  path.map((step) => "/" + String(step).replaceAll("~", "~0").replaceAll("/", "~1")).join("");

export const fromPointer = (pointer: string): string[] =>
  pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));

export const pretty = (value: unknown): string => JSON.stringify(value, null, 2) + "\n";

/** The bounds in a windowed key, which is `{key, window}`. */
export function windowOf(key: unknown): { start: number; end: number } | undefined {
  const { start, end } = asObject(asObject(key).window);
  const isWindowed = Object.keys(asObject(key)).join() === "key,window";
  return isWindowed && typeof start === "number" && typeof end === "number" ? { start, end } : undefined;
}
