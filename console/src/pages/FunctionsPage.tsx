import { useQuery } from "@tanstack/react-query";
import { SquareFunction, Trash2, Upload } from "lucide-react";
import { Fragment, useState } from "react";
import { Link } from "wouter";
import { api, body, type Schemas } from "../api/client";
import { useAdminOnly, useChange } from "../api/queries";
import { chooseFile } from "../files";
import { formatBytes } from "../format";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Labelled, Page } from "../ui/parts";
import { Empty, Loaded, Notice, Prose } from "../ui/states";

export function FunctionsPage() {
  const list = useQuery({ queryKey: ["functions"], queryFn: () => body(api.GET("/functions")) });
  const [file, setFile] = useState<File>();
  const upload = (
    <Button tone="primary" icon={Upload} onClick={() => chooseFile(".wasm", setFile)} {...useAdminOnly()}>
      Upload a module
    </Button>
  );
  return (
    <Page title="Functions" actions={upload}>
      <Loaded query={list} what="the functions">
        {({ modules }) =>
          modules.length > 0 ? (
            modules.map((module) => <ModuleCard key={module.name} module={module} />)
          ) : (
            <div className="card">
              <Empty icon={SquareFunction} title="No custom functions">
                <p>
                  Upload a WebAssembly module, and any expression can call its functions as <code>#name(…)</code>.{" "}
                  <code>make functions</code> builds an example.
                </p>
              </Empty>
            </div>
          )
        }
      </Loaded>
      {file && (
        <UploadDialog
          file={file}
          taken={list.data?.modules.map(({ name }) => name) ?? []}
          onClose={() => setFile(undefined)}
        />
      )}
    </Page>
  );
}

function UploadDialog({ file, taken, onClose }: { file: File; taken: string[]; onClose: () => void }) {
  const [module, setModule] = useState(file.name.replace(/\.wasm$/, ""));
  const upload = useChange(
    () =>
      body(
        api.PUT("/functions/{module}", {
          params: { path: { module } },
          headers: { "Content-Type": "application/wasm" },
          // The generated type has no form for bytes.
          body: file as never,
          bodySerializer: () => file,
        }),
      ),
    onClose,
  );
  return (
    <Dialog
      title={`Upload ${file.name}`}
      onClose={onClose}
      action={{ label: "Upload", run: upload.mutate }}
      progress={upload}
    >
      <Labelled label="Module name">
        <input required spellCheck={false} value={module} onChange={({ target }) => setModule(target.value)} />
      </Labelled>
      {taken.includes(module) && (
        <Notice tone="info">
          This replaces {module}. A running topology keeps its version until it is deployed again.
        </Notice>
      )}
    </Dialog>
  );
}

function ModuleCard({
  module: { name, digest, sizeBytes, usedBy, outdated, functions },
}: {
  module: Schemas["ModuleInfo"];
}) {
  const [deleting, setDeleting] = useState(false);
  const remove = useChange(() => body(api.DELETE("/functions/{module}", { params: { path: { module: name } } })));
  return (
    <section className="card stack module" aria-label={name}>
      <header className="row wrap">
        <h2>{name}</h2>
        <span className="hint grow" title={digest}>
          {formatBytes(sizeBytes)} · <code>{digest.slice(0, 12)}</code>
        </span>
        {usedBy.map((topology) => (
          <Link
            key={topology}
            href={`/topologies/${topology}`}
            className={outdated.includes(topology) ? "badge warning" : "badge"}
          >
            {topology} {outdated.includes(topology) && "runs an older version"}
          </Link>
        ))}
        <IconButton icon={Trash2} label="Delete the module" onClick={() => setDeleting(true)} {...useAdminOnly()} />
      </header>
      <dl>
        {functions.map(({ signature, documentation }) => (
          <Fragment key={signature}>
            <dt className="mono">{signature}</dt>
            <dd className="muted">
              <Prose text={documentation} />
            </dd>
          </Fragment>
        ))}
      </dl>
      {deleting && (
        <Dialog
          title={`Delete ${name}?`}
          onClose={() => setDeleting(false)}
          action={{ label: "Delete", danger: true, run: remove.mutate }}
          progress={remove}
        >
          <p>Expressions can then no longer call its functions.</p>
        </Dialog>
      )}
    </section>
  );
}
