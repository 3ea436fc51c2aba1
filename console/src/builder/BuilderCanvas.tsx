import { useReactFlow, useViewportStore, type Connection, type Edge } from "@xyflow/react";
import { Workflow } from "lucide-react";
import { useCallback, useEffect, useEffectEvent, useState, type DragEvent } from "react";
import { Canvas } from "../canvas/Canvas";
import type { Decoration } from "../canvas/NodeCard";
import { plural } from "../format";
import { connect, remove } from "../topology/edits";
import { NODE_WIDTH } from "../topology/layout";
import { findNode, positionOf, withPosition, type Point, type TopologyNode } from "../topology/model";
import { SIDES, type Wiring } from "../topology/wiring";
import { Empty } from "../ui/states";
import { addAt } from "./actions";
import { isError, useAnalysis } from "./analysis";
import { OPERATOR_DRAG } from "./Palette";
import { edit, select, useBuilder } from "./store";

const MARGIN = 12;
const NODE_REACH = 80;
const READABLE_ZOOM = 0.4;
const CLOSE_ZOOM = 0.85;

function sideOf({ targetHandle }: Connection | Edge): number | undefined {
  return SIDES.includes(targetHandle ?? "") ? SIDES.indexOf(targetHandle ?? "") : undefined;
}

/** Pans to the open node when it is out of sight, as it may be once the drawer and the preview take their room. */
function useKeepInSight(node: TopologyNode | undefined) {
  const flow = useReactFlow();
  const width = useViewportStore((viewport) => viewport.width);
  const height = useViewportStore((viewport) => viewport.height);
  const reveal = useEffectEvent(() => {
    const place = node && positionOf(node);
    if (!place) return;
    const { x, y, zoom } = flow.getViewport();
    const fits = (start: number, size: number, room: number) => start >= MARGIN && start + size * zoom <= room - MARGIN;
    const inSight = fits(place.x * zoom + x, NODE_WIDTH, width) && fits(place.y * zoom + y, NODE_REACH, height);
    if (inSight && zoom >= READABLE_ZOOM) return;
    const closer = { zoom: Math.max(zoom, CLOSE_ZOOM), duration: 180, interpolate: "linear" } as const;
    void flow.setCenter(place.x + NODE_WIDTH / 2, place.y + NODE_REACH / 2, closer);
  });
  useEffect(() => {
    const timer = setTimeout(reveal, 60);
    return () => clearTimeout(timer);
  }, [node?.id, width, height]);
}

export function BuilderCanvas({ wiring }: { wiring: Wiring }) {
  const { topology, catalog } = wiring;
  const selected = useBuilder((state) => state.selected);
  const { diagnostics } = useAnalysis();
  const flow = useReactFlow();
  // An empty canvas must not jump when its first node is dropped.
  const [fitsAtFirst] = useState(topology.nodes.length > 0);
  const opened = findNode(topology, selected.length === 1 ? selected[0] : undefined);
  useKeepInSight(opened);

  const decorate = useCallback(
    (node: TopologyNode): Decoration => {
      const problems = diagnostics.filter((diagnostic) => diagnostic.node === node.id);
      const tone = problems.some(isError) ? "error" : "warning";
      const count = problems.filter((problem) => problem.severity === tone).length;
      return count > 0 ? { badge: { tone, text: String(count), label: plural(count, tone) } } : {};
    },
    [diagnostics],
  );

  function onDrop(event: DragEvent) {
    const operator = catalog.operator(event.dataTransfer.getData(OPERATOR_DRAG));
    if (!operator) return;
    event.preventDefault();
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY }, { snapToGrid: true });
    addAt(operator, { x: x - 96, y: y - 32 });
  }

  function onMoved(places: Map<string, Point>) {
    const moved = (node: TopologyNode) => (places.has(node.id) ? withPosition(node, places.get(node.id)!) : node);
    edit((now) => ({ ...now, nodes: now.nodes.map(moved) }), `move ${[...places.keys()].join()}`);
  }

  return (
    <div className="canvas" onDragOver={(event) => event.preventDefault()} onDrop={onDrop}>
      <Canvas
        wiring={wiring}
        selected={selected}
        onSelected={select}
        onMoved={onMoved}
        decorate={decorate}
        fitView={fitsAtFirst}
        staysWhole={!opened}
        snapToGrid
        snapGrid={[8, 8]}
        connectionRadius={44}
        deleteKeyCode={["Delete", "Backspace"]}
        isValidConnection={(wire) => wiring.canConnect(wire.sourceHandle ?? "", wire.target, sideOf(wire))}
        onConnect={(wire) => edit((now) => connect(now, wire.sourceHandle ?? "", wire.target, sideOf(wire), catalog))}
        onDelete={({ nodes, edges }) => {
          const [ids, wires] = [nodes.map((node) => node.id), edges.flatMap((edge) => edge.data?.wire ?? [])];
          edit((now) => remove(now, ids, wires, catalog));
        }}
      />
      {topology.nodes.length === 0 && (
        <Empty icon={Workflow} title="Start with a source">
          <p>
            Drag <b>stream</b> or <b>table</b> here, or press <kbd>Ctrl K</kbd> and type an operator’s name.
          </p>
        </Empty>
      )}
    </div>
  );
}
