import {
  Background,
  MiniMap,
  Panel,
  ReactFlow,
  useReactFlow,
  useViewportStore,
  type Dimensions,
  type Edge,
  type NodeChange,
  type ReactFlowProps,
} from "@xyflow/react";
import "@xyflow/react/base.css";
import { Maximize, Minus, Plus } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { useTheme } from "../theme";
import type { Wire } from "../topology/edits";
import { inputsOf, positionOf, splitOutput, type Point, type TopologyNode } from "../topology/model";
import { hasSides, SIDES, type Wiring } from "../topology/wiring";
import { IconButton } from "../ui/Button";
import { NodeCard, ONLY_INPUT, type CardNode, type Decoration } from "./NodeCard";
import "./canvas.css";

export type WireEdge = Edge<{ wire: Wire }>;

export const FIT = { maxZoom: 1, padding: "36px" } as const;
const MINIMAP_FROM_NODES = 20;
const MINIMAP_FROM_HEIGHT = 600;
const nodeTypes = { card: NodeCard };

interface Props extends ReactFlowProps<CardNode, WireEdge> {
  /** Of a topology in which every node has a position. */
  wiring: Wiring;
  selected: string[];
  onSelected: (ids: string[]) => void;
  /** Left out, nodes stay where they are. */
  onMoved?: (places: Map<string, Point>) => void;
  decorate: (node: TopologyNode) => Decoration;
  describeWire?: (output: string, target: TopologyNode) => Pick<Edge, "label" | "animated">;
  children?: ReactNode;
}

function toggled(ids: string[], changes: { id: string; selected: boolean }[]): string[] {
  const next = new Set(ids);
  for (const { id, selected } of changes) next[selected ? "add" : "delete"](id);
  return [...next];
}

/** Draws a topology. The document stays the one truth: only sizes and a drag under way are kept here. */
export function Canvas({ wiring, selected, onSelected, onMoved, decorate, describeWire, children, ...rest }: Props) {
  const flow = useReactFlow();
  const isTall = useViewportStore((viewport) => viewport.height >= MINIMAP_FROM_HEIGHT);
  const [sizes, setSizes] = useState(new Map<string, Dimensions>());
  const [dragged, setDragged] = useState(new Map<string, Point>());
  const [selectedWires, setSelectedWires] = useState<string[]>([]);
  const { topology, catalog } = wiring;

  const cards = useMemo(
    () => topology.nodes.map((node) => ({ node, wiring, decoration: decorate(node) })),
    [topology, wiring, decorate],
  );
  const nodes = cards.map((data): CardNode => ({
    id: data.node.id,
    type: "card",
    data,
    position: dragged.get(data.node.id) ?? positionOf(data.node) ?? { x: 0, y: 0 },
    measured: sizes.get(data.node.id),
    selected: selected.includes(data.node.id),
    ariaLabel: `${data.node.op} ${data.node.id}`,
  }));

  const edges = useMemo(() => {
    const outputs = new Set(topology.nodes.flatMap((node) => wiring.outputs(node)));
    return topology.nodes.flatMap((node) =>
      inputsOf(node).flatMap((output, side): WireEdge[] => {
        const id = `${output}>${node.id}/${side}`;
        const edge: WireEdge = {
          id,
          source: splitOutput(output)[0],
          sourceHandle: output,
          target: node.id,
          targetHandle: hasSides(catalog.operator(node.op)) ? SIDES[side] : ONLY_INPUT,
          data: { wire: { target: node.id, side } },
          selected: selectedWires.includes(id),
          className: wiring.kinds(output).every((kind) => /table$/i.test(kind)) ? "of-table" : undefined,
          ...describeWire?.(output, node),
        };
        return outputs.has(output) ? [edge] : [];
      }),
    );
  }, [topology, wiring, catalog, selectedWires, describeWire]);

  function onNodesChange(changes: NodeChange<CardNode>[]) {
    const resized = changes.flatMap((it) =>
      it.type === "dimensions" && it.dimensions ? [[it.id, it.dimensions] as const] : [],
    );
    if (resized.length > 0) setSizes((known) => new Map([...known, ...resized]));

    const selections = changes.filter((change) => change.type === "select");
    if (selections.length > 0) onSelected(toggled(selected, selections));

    const moves = changes.filter((change) => change.type === "position");
    if (moves.length === 0) return;
    const places = new Map(moves.flatMap(({ id, position }) => (position ? [[id, position] as const] : [])));
    const underWay = moves.some((move) => move.dragging);
    setDragged(underWay ? places : new Map());
    if (!underWay) onMoved?.(places);
  }

  return (
    <ReactFlow<CardNode, WireEdge>
      nodes={nodes}
      edges={edges}
      nodeTypes={nodeTypes}
      onNodesChange={(changes) => onNodesChange(changes.toArray())}
      onEdgesChange={(changes) => setSelectedWires((ids) => toggled(ids, changes.getByType("select")))}
      nodesDraggable={onMoved !== undefined}
      selectNodesOnDrag={false}
      nodeDragThreshold={3}
      forceColorMode={useTheme()}
      fitViewOptions={FIT}
      minZoom={0.1}
      maxZoom={1.5}
      zoomOnDoubleClick={false}
      attributionPosition="top-right"
      {...rest}
    >
      <Background gap={16} size={1} />
      <Panel position="bottom-left" className="canvas-controls">
        <IconButton icon={Minus} label="Zoom out" onClick={() => void flow.zoomOut({ duration: 120 })} />
        <IconButton icon={Plus} label="Zoom in" onClick={() => void flow.zoomIn({ duration: 120 })} />
        <IconButton icon={Maximize} label="Fit to view" onClick={() => void flow.fitView({ ...FIT, duration: 200 })} />
      </Panel>
      {nodes.length >= MINIMAP_FROM_NODES && isTall && <MiniMap pannable zoomable style={{ width: 150, height: 90 }} />}
      {children}
    </ReactFlow>
  );
}
