import { Pencil, SearchX } from "lucide-react";
import { Link, useLocation } from "wouter";
import { ApiFailure, type Schemas } from "../api/client";
import { useDefinition, useStatus } from "../api/queries";
import { draftPath, draftToEdit } from "../topology/drafts";
import type { Topology } from "../topology/model";
import { Button } from "../ui/Button";
import { StateBadge } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { Clocks } from "./Clocks";
import { DeadLetters } from "./DeadLetters";
import { Lifecycle } from "./Lifecycle";
import { Offsets } from "./Offsets";
import { Overview } from "./Overview";
import { Stores } from "./Stores";
import { Tasks } from "./Tasks";
import { Trouble } from "./Trouble";
import { Versions } from "./Versions";
import "./running.css";

export interface Deployed {
  status: Schemas["TopologyStatus"];
  topology: Topology;
}

const tabs = [
  { path: "", title: "Overview", View: Overview },
  { path: "tasks", title: "Tasks", View: Tasks },
  { path: "clocks", title: "Clocks", View: Clocks },
  { path: "stores", title: "Stores", View: Stores },
  { path: "dead-letters", title: "Dead letters", View: DeadLetters },
  { path: "offsets", title: "Offsets", View: Offsets },
  { path: "versions", title: "Versions", View: Versions },
];

export default function TopologyPage({ name, tab }: { name: string; tab: string | undefined }) {
  const status = useStatus(name);
  const definition = useDefinition(name, status.data?.version);
  if (status.error instanceof ApiFailure && status.error.status === 404) {
    return (
      <Empty icon={SearchX} title={`There is no topology ${name}`}>
        <Link href="/">See those that are deployed</Link>
      </Empty>
    );
  }
  const data = status.data && definition.data && { status: status.data, topology: definition.data };
  return (
    <Loaded query={{ data, error: status.error ?? definition.error }} what="the topology">
      {(deployed) => <TopologyView deployed={deployed} tab={tab} />}
    </Loaded>
  );
}

function TopologyView({ deployed, tab }: { deployed: Deployed; tab: string | undefined }) {
  const { status, topology } = deployed;
  const [, navigate] = useLocation();
  const open = tabs.find(({ path }) => path === tab) ?? tabs[0]!;
  return (
    <>
      <title>{`${status.name} · Millrace`}</title>
      <header className="toolbar">
        <h1 className="clip">{status.name}</h1>
        <span role="status" aria-label="State" className="row">
          <StateBadge state={status.state} />
        </span>
        <span className="divider" />
        <nav className="tabs grow" aria-label="Views of the topology">
          {tabs.map(({ path, title }) => (
            <Link
              key={path}
              href={`/topologies/${status.name}${path && "/"}${path}`}
              aria-current={path === open.path ? "page" : undefined}
            >
              {title}
            </Link>
          ))}
        </nav>
        <Lifecycle status={status} />
        <Button tone="primary" icon={Pencil} onClick={() => navigate(draftPath(draftToEdit(topology, status.version)))}>
          Edit
        </Button>
      </header>
      <Trouble {...deployed} />
      <open.View {...deployed} />
    </>
  );
}
