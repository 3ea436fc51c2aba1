const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const byteUnits = ["B", "KiB", "MiB", "GiB", "TiB"];

export const formatCount = (count: number): string => compact.format(count);
export const formatExact = (count: number): string => count.toLocaleString("en");
export const formatRate = (perSecond: number): string => `${formatCount(perSecond)}/s`;
export const formatMillis = (ms: number): string =>
  ms < 1000 ? `${formatCount(ms)} ms` : `${formatCount(ms / 1000)} s`;
export const formatReason = (reason: string): string => reason.replaceAll("_", " ");
export const plural = (count: number, noun: string): string => `${formatExact(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), byteUnits.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${byteUnits[power]}`;
}

const spanUnits = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 };

/** A length of time, in the largest unit that it has two of. */
export function formatSpan(ms: number): string {
  const [unit, size] = Object.entries(spanUnits).find(([, size]) => Math.abs(ms) >= 2 * size) ?? ["s", 1000];
  return `${formatExact(Math.round(ms / size) || 0)} ${unit}`;
}

/** In UTC. A time too large for a date, or for a double, is shown as its digits. */
export function formatTime(epochMs: number | null | undefined): string {
  if (epochMs === null || epochMs === undefined) return "";
  const time = new Date(typeof epochMs === "number" ? epochMs : NaN);
  return Number.isNaN(time.getTime()) ? JSON.stringify(epochMs) : time.toISOString().replace("T", " ").replace("Z", "");
}

/** A window's bounds, without what the end shares with the start. */
export function formatWindow({ start, end }: { start: number; end: number }): string {
  const [from = "", to = ""] = [start, end].map((time) => formatTime(time).replace(/\.000$/, ""));
  return `${from} – ${to.slice(0, 11) === from.slice(0, 11) ? to.slice(11) : to}`;
}

/** `valueFormat` as "Value format". */
export function formatLabel(name: string): string {
  const words = name.replace(/[A-Z]/g, (letter) => " " + letter.toLowerCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}
