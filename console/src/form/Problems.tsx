import { CircleAlert, TriangleAlert } from "lucide-react";
import type { Diagnostic } from "../api/client";
import { isError, useAnalysis } from "../builder/analysis";
import { toPointer, type Path } from "../json";
import { Button } from "../ui/Button";
import { Prose } from "../ui/states";

/** The diagnostics at `path`, and with `deep` those inside it too. */
export function problemsAt(diagnostics: Diagnostic[], path: Path, deep = false): Diagnostic[] {
  const here = toPointer(path);
  return diagnostics.filter(({ pointer }) => pointer === here || (deep && pointer.startsWith(here + "/")));
}

export function Problems({ path, deep, onFix }: { path: Path; deep?: boolean; onFix?: (fix: string) => void }) {
  const { diagnostics, isCurrent } = useAnalysis();
  return problemsAt(diagnostics, path, deep).map((problem, index) => {
    const { severity, message, fix } = problem;
    return (
      <div key={index} className={`problem ${severity}`}>
        {isError(problem) ? <CircleAlert /> : <TriangleAlert />}
        <p className="grow">
          <Prose text={message} />
        </p>
        {onFix && typeof fix === "string" && (
          <Button className="small" title={`Change to ${fix}`} onClick={() => isCurrent && onFix(fix)}>
            Fix
          </Button>
        )}
      </div>
    );
  });
}
