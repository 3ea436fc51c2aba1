import { Compass, LogOut, Moon, Sun } from "lucide-react";
import { lazy, Suspense } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { useAbout, useHealth } from "./api/queries";
import { savedToken, signOut } from "./api/token";
import { ClusterPage } from "./pages/ClusterPage";
import { FunctionsPage } from "./pages/FunctionsPage";
import { NewTopologyPage } from "./pages/NewTopologyPage";
import { SignIn } from "./pages/SignIn";
import { TopicsPage } from "./pages/TopicsPage";
import { TopologiesPage } from "./pages/TopologiesPage";
import { toggleTheme, useTheme } from "./theme";
import { IconButton } from "./ui/Button";
import { Empty, ErrorBoundary, Loaded, Loading, Notice } from "./ui/states";

const BuilderPage = lazy(() => import("./builder/BuilderPage"));
const TopologyPage = lazy(() => import("./running/TopologyPage"));

const sections = [
  { title: "Topologies", href: "/", paths: /^\/($|topologies|drafts|new)/ },
  { title: "Topics", href: "/topics", paths: /^\/topics/ },
  { title: "Functions", href: "/functions", paths: /^\/functions/ },
  { title: "Cluster", href: "/cluster", paths: /^\/cluster/ },
];

export function App() {
  return (
    <Loaded query={useAbout()} what="the console">
      {({ role, version }) => (role ? <Shell role={role} version={version} /> : <SignIn />)}
    </Loaded>
  );
}

function Shell({ role, version }: { role: string; version: string }) {
  const [path] = useLocation();
  const dark = useTheme() === "dark";
  const health = useHealth();
  const trouble = health.error?.message ?? (health.data?.status === "unhealthy" && health.data.message);
  return (
    <>
      <header className="masthead">
        <Link href="/" className="brand">
          <img src="/console/icon.svg" alt="" /> Millrace
        </Link>
        <nav className="tabs grow" aria-label="Sections">
          {sections.map(({ title, href, paths }) => (
            <Link key={href} href={href} aria-current={paths.test(path) ? "page" : undefined}>
              {title}
            </Link>
          ))}
        </nav>
        {role === "reader" && <span className="badge">Read only</span>}
        <span className="faint">{version}</span>
        <IconButton icon={dark ? Sun : Moon} label={dark ? "Light theme" : "Dark theme"} onClick={toggleTheme} />
        {savedToken() && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
      </header>
      {trouble && <Notice tone="warning">{trouble}</Notice>}
      <main>
        <ErrorBoundary
          key={path
            .split("/", 3)
            .join("/")
            .replace(/^\/topics.*/, "")}
        >
          <Suspense fallback={<Loading what="the page" />}>
            <Pages />
          </Suspense>
        </ErrorBoundary>
      </main>
    </>
  );
}

function Pages() {
  return (
    <Switch>
      <Route path="/" component={TopologiesPage} />
      <Route path="/new" component={NewTopologyPage} />
      <Route path="/drafts/:id">{({ id }) => <BuilderPage id={id} />}</Route>
      <Route path="/topologies/:name/:tab?">{({ name, tab }) => <TopologyPage name={name} tab={tab} />}</Route>
      <Route path="/topics/:topic?">{({ topic }) => <TopicsPage topic={topic} />}</Route>
      <Route path="/functions" component={FunctionsPage} />
      <Route path="/cluster" component={ClusterPage} />
      <Route>
        <Empty icon={Compass} title="There is no such page">
          <Link href="/">Go to the topologies</Link>
        </Empty>
      </Route>
    </Switch>
  );
}
