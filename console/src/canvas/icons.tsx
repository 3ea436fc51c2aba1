import {
  ArrowRightFromLine,
  ArrowRightToLine,
  Boxes,
  Braces,
  CopyMinus,
  Cpu,
  Eye,
  Funnel,
  FunnelX,
  Globe,
  Group,
  Hash,
  Hourglass,
  KeyRound,
  Layers,
  Link2,
  ListTree,
  Merge,
  Replace,
  Shuffle,
  Sigma,
  Split,
  Table2,
  Waves,
  type LucideIcon,
} from "lucide-react";
import { createElement } from "react";
import { own } from "../json";
import type { Operator } from "../topology/catalog";

const icons: Record<string, LucideIcon> = {
  stream: ArrowRightFromLine,
  table: Table2,
  globalTable: Globe,
  filter: Funnel,
  filterNot: FunnelX,
  mapValues: Braces,
  selectKey: KeyRound,
  map: Replace,
  flatMapValues: ListTree,
  flatMap: ListTree,
  peek: Eye,
  split: Split,
  merge: Merge,
  repartition: Shuffle,
  toTable: Table2,
  toStream: Waves,
  suppress: Hourglass,
  groupByKey: Group,
  groupBy: Group,
  count: Hash,
  reduce: Layers,
  aggregate: Sigma,
  cogroup: Boxes,
  join: Link2,
  deduplicate: CopyMinus,
  process: Cpu,
  to: ArrowRightToLine,
};

export function OperatorIcon({ operator }: { operator: Operator | undefined }) {
  return (
    <span className="operator-icon" data-group={operator?.["x-group"]}>
      {createElement(own(icons, operator?.title ?? "") ?? Braces)}
    </span>
  );
}
