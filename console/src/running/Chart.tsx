import { useState } from "react";

const MIN_SPAN_MS = 30_000;

interface Props {
  title: string;
  points: { at: number; value: number | undefined }[];
  format: (value: number) => string;
}

export function Chart({ title, points, format }: Props) {
  /** Where the pointer is, from 0 at the left to 100. */
  const [pointer, setPointer] = useState<number>();
  const end = points.at(-1)?.at ?? 0;
  const span = Math.max(MIN_SPAN_MS, end - (points[0]?.at ?? 0));
  const peak = Math.max(0, ...points.map(({ value }) => value ?? 0));
  const drawn = points.flatMap(({ at, value }) =>
    value === undefined ? [] : { at, value, x: 100 - (100 * (end - at)) / span, y: 98 - (88 * value) / (peak || 1) },
  );
  const pointed = pointer === undefined ? undefined : drawn.find(({ x }) => x >= pointer);
  const shown = pointed?.value ?? points.at(-1)?.value;
  const line = drawn.map(({ x, y }) => `${x},${y}`).join(" ");

  return (
    <figure className="chart" aria-label={title}>
      <figcaption className="row">
        <h3>{title}</h3>
        <strong className="grow">{shown === undefined ? "–" : format(shown)}</strong>
        <span className="hint">
          {pointed
            ? `${Math.round((end - pointed.at) / 1000)} s ago`
            : `peak ${format(peak)} in ${Math.round(span / 1000)} s`}
        </span>
      </figcaption>
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        aria-hidden
        onPointerLeave={() => setPointer(undefined)}
        onPointerMove={({ currentTarget, clientX }) => {
          const { left, width } = currentTarget.getBoundingClientRect();
          setPointer((100 * (clientX - left)) / width);
        }}
      >
        <path className="chart-grid" d={`M0 10H100M0 54H100M0 98H100${pointed ? `M${pointed.x} 0V100` : ""}`} />
        {drawn[0] && <polygon points={`${drawn[0].x},98 ${line} ${drawn.at(-1)?.x},98`} />}
        <polyline points={line} />
      </svg>
    </figure>
  );
}
