/** What stands in for content that is empty, on its way, or failed. */

import { CircleAlert, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import { Component, type ReactNode } from "react";
import { ApiFailure } from "../api/client";

const noticeIcons = { error: CircleAlert, warning: TriangleAlert, info: Info };

export function Notice({
  tone,
  children,
  action,
}: {
  tone: keyof typeof noticeIcons;
  children: ReactNode;
  action?: ReactNode;
}) {
  const Icon = noticeIcons[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "error" ? "alert" : "status"}>
      <Icon />
      <div className="grow">{children}</div>
      {action}
    </div>
  );
}

/** A message of the server's, which puts code between backticks. */
export function Prose({ text }: { text: string }) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

export function Failure({ error }: { error: Error }) {
  const problems = error instanceof ApiFailure ? error.diagnostics.filter((it) => it.severity === "error") : [];
  const lines = problems.map(({ node, message }) => (node ? `\`${node}\`: ${message}` : message));
  return (
    <Notice tone="error">
      {(lines.length > 0 ? lines : [error.message]).map((line, index) => (
        <p key={index}>
          <Prose text={line} />
        </p>
      ))}
    </Notice>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <div className="loading" role="status">
      <LoaderCircle /> Loading {what}…
    </div>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: Error | null };
  what: string;
  children: (data: T) => ReactNode;
}

/** Keeps showing the last answer, under the error, when a refresh fails. */
export function Loaded<T>({ query: { data, error }, what, children }: LoadedProps<T>) {
  return (
    <>
      {error && <Failure error={error} />}
      {data !== undefined ? children(data) : !error && <Loading what={what} />}
    </>
  );
}

export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty icon={CircleAlert} title="This page could not be shown">
        <p>{this.state.error.message}</p>
        <button className="button" onClick={() => location.reload()}>
          Reload
        </button>
      </Empty>
    );
  }
}
