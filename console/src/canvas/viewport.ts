/** Keeps a topology in sight and legible as the canvas is resized and zoomed. */

import { getViewportForBounds, useReactFlow, useViewportStore, type ViewportStore } from "@xyflow/react";
import { useEffect, useEffectEvent, useRef } from "react";
import type { Box } from "../topology/layout";

export const FIT = { maxZoom: 1, padding: { x: "28px", top: "28px", bottom: "48px" } } as const;
export const MIN_ZOOM = 0.1;
/** Below this a card's details cannot be read, so it shows its name alone, larger. */
const DETAIL_ZOOM = 0.66;

function shows({ transform: [x, y, zoom], width, height }: Omit<ViewportStore, "paneDragging">, box: Box | undefined) {
  if (!box) return true;
  const [left, top] = [box.x * zoom + x, box.y * zoom + y];
  return left >= 0 && top >= 0 && left + box.width * zoom <= width && top + box.height * zoom <= height;
}

export const useShowsAll = (bounds: Box | undefined) => useViewportStore((viewport) => shows(viewport, bounds));

/** By how much text must grow to keep its size on screen, in steps, so that zooming seldom draws the cards anew. */
export function useTextScale(): number {
  return useViewportStore(({ transform: [, , zoom] }) => (zoom < DETAIL_ZOOM ? Math.round(5 / zoom) / 5 : 1));
}

/** If every node was in sight before a panel or a notice took room or gave it back, every node is after. */
export function useStayWhole(bounds: Box | undefined, enabled: boolean) {
  const flow = useReactFlow();
  const width = useViewportStore((viewport) => viewport.width);
  const height = useViewportStore((viewport) => viewport.height);
  const earlier = useRef({ width, height });
  const refit = useEffectEvent(() => {
    const { x, y, zoom } = flow.getViewport();
    const showed = (size: typeof earlier.current) => shows({ transform: [x, y, zoom], ...size }, bounds);
    const isAsGood = zoom >= FIT.maxZoom && showed({ width, height });
    if (bounds && enabled && showed(earlier.current) && !isAsGood) {
      void flow.setViewport(getViewportForBounds(bounds, width, height, MIN_ZOOM, FIT.maxZoom, FIT.padding));
    }
    earlier.current = { width, height };
  });
  useEffect(() => refit(), [width, height]);
}
