import {
  Background,
  MiniMap,
  Panel,
  ReactFlow,
  useReactFlow,
  type Dimensions,
  type Edge,
  type NodeChange,
  type ReactFlowProps,
} from "@xyflow/react";
import "@xyflow/react/base.css";
import { Maximize, Minus, Plus } from "lucide-react";
import { useMemo, useState, type CSSProperties } from "react";
import { useTheme } from "../theme";
import { boundsOf } from "../topology/layout";
import { inputsOf, positionOf, splitOutput, type Point, type TopologyNode } from "../topology/model";
import { hasSides, SIDES, type Wiring } from "../topology/wiring";
import { IconButton } from "../ui/Button";
import { NodeCard, ONLY_INPUT, type CardNode, type Decoration } from "./NodeCard";
import { FIT, MIN_ZOOM, useShowsAll, useStayWhole, useTextScale } from "./viewport";
import { WireLine, type WireEdge } from "./WireLine";
import "./canvas.css";

const MINIMAP_FROM_NODES = 12;
/** From here a name may need both of a card's lines. */
const FAR_TEXT_SCALE = 2;
const nodeTypes = { card: NodeCard };
const edgeTypes = { wire: WireLine };

interface Props extends ReactFlowProps<CardNode, WireEdge> {
  /** Of a topology in which every node has a position. */
  wiring: Wiring;
  selected: string[];
  onSelected: (ids: string[]) => void;
  /** Left out, nodes stay where they are. */
  onMoved?: (places: Map<string, Point>) => void;
  /** Whether a change in size must not hide nodes that were in sight. */
  staysWhole?: boolean;
  decorate: (node: TopologyNode) => Decoration;
  describeWire?: (output: string) => Pick<Edge, "label" | "animated">;
}

function toggled(ids: string[], changes: { id: string; selected: boolean }[]): string[] {
  const next = new Set(ids);
  for (const { id, selected } of changes) next[selected ? "add" : "delete"](id);
  return [...next];
}

function labelPlace(wiresFromSource: number, wiresToTarget: number) {
  if (wiresFromSource > 1 && wiresToTarget === 1) return "target";
  return wiresToTarget > 1 && wiresFromSource === 1 ? "source" : "middle";
}

/** Draws a topology. The document stays the one truth: only sizes and a drag under way are kept here. */
export function Canvas({
  wiring,
  selected,
  onSelected,
  onMoved,
  decorate,
  describeWire,
  staysWhole = true,
  ...rest
}: Props) {
  const flow = useReactFlow();
  const [sizes, setSizes] = useState(new Map<string, Dimensions>());
  const [dragged, setDragged] = useState(new Map<string, Point>());
  const [selectedWires, setSelectedWires] = useState<string[]>([]);
  const { topology, catalog } = wiring;
  const bounds = useMemo(() => boundsOf(topology, catalog), [topology, catalog]);
  const showsAll = useShowsAll(bounds);
  const textScale = useTextScale();
  useStayWhole(bounds, staysWhole);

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
    const readers = Map.groupBy(topology.nodes.flatMap(inputsOf), (input) => splitOutput(input)[0]);
    return topology.nodes.flatMap((node) =>
      inputsOf(node).flatMap((output, side): WireEdge[] => {
        const id = `${output}>${node.id}/${side}`;
        const [source] = splitOutput(output);
        const edge: WireEdge = {
          id,
          type: "wire",
          source,
          sourceHandle: output,
          target: node.id,
          targetHandle: hasSides(catalog.operator(node.op)) ? SIDES[side] : ONLY_INPUT,
          data: {
            wire: { target: node.id, side },
            labelAt: labelPlace(readers.get(source)!.length, inputsOf(node).length),
          },
          selected: selectedWires.includes(id),
          className: wiring.kinds(output).every((kind) => /table$/i.test(kind)) ? "of-table" : undefined,
          ...describeWire?.(output),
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
      edgeTypes={edgeTypes}
      onNodesChange={(changes) => onNodesChange(changes.toArray())}
      onEdgesChange={(changes) => setSelectedWires((ids) => toggled(ids, changes.getByType("select")))}
      nodesDraggable={onMoved !== undefined}
      selectNodesOnDrag={false}
      nodeDragThreshold={3}
      forceColorMode={useTheme()}
      fitViewOptions={FIT}
      minZoom={MIN_ZOOM}
      className={textScale >= FAR_TEXT_SCALE ? "distant far" : textScale > 1 ? "distant" : undefined}
      style={{ "--text-scale": textScale } as CSSProperties}
      maxZoom={1.5}
      zoomOnDoubleClick={false}
      attributionPosition="bottom-right"
      {...rest}
    >
      <Background gap={16} size={1} />
      <Panel position="bottom-left" className="canvas-controls">
        <IconButton icon={Minus} label="Zoom out" onClick={() => void flow.zoomOut({ duration: 120 })} />
        <IconButton icon={Plus} label="Zoom in" onClick={() => void flow.zoomIn({ duration: 120 })} />
        <IconButton icon={Maximize} label="Fit to view" onClick={() => void flow.fitView({ ...FIT, duration: 200 })} />
      </Panel>
      {nodes.length >= MINIMAP_FROM_NODES && !showsAll && (
        <MiniMap pannable zoomable style={{ width: 120, height: 68 }} />
      )}
    </ReactFlow>
  );
}
