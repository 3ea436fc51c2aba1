import { Check } from "lucide-react";
import { lazy, Suspense, useMemo } from "react";
import { useAnalysis } from "../builder/analysis";
import { useTopology } from "../builder/store";
import { plural } from "../format";
import { asText, toPointer } from "../json";
import { Problems, problemsAt } from "./Problems";
import type { FieldProps } from "./SchemaForm";

const ExpressionEditor = lazy(() => import("../monaco/ExpressionEditor"));

export function ExpressionField({ schema, path, value, label, onChange }: FieldProps) {
  const { nodes } = useTopology();
  const { diagnostics, isCurrent, isChecked, preview } = useAnalysis();
  const text = asText(value);
  const node = path[0] === "nodes" ? nodes[Number(path[1])]?.id : undefined;
  const field = toPointer(node === undefined ? path : path.slice(2)).slice(1);
  const problems = problemsAt(diagnostics, path);
  const site = useMemo(() => ({ node, field }), [node, field]);
  const tried = node === undefined ? 0 : (preview(node)?.in.filter((record) => !record.assumed).length ?? 0);
  const sees = schema["x-sees"] ?? [];

  return (
    <>
      <div className="expression" data-tone={problems[0]?.severity}>
        <Suspense fallback={<div className="expression-editor mono waiting">{text}</div>}>
          <ExpressionEditor
            site={site}
            label={label}
            text={text}
            placeholder={asText(schema.default)}
            problems={isCurrent ? problems : undefined}
            onText={(next) => onChange(next === "" ? undefined : next)}
          />
        </Suspense>
        <div className="expression-status" role="status" aria-label={`Status of ${label}`}>
          {isChecked && text !== "" && problems.length === 0 && (
            <span className="row good toned">
              <Check /> {tried > 0 ? `Valid · ${plural(tried, "sample")}` : "Valid"}
            </span>
          )}
          {text === "" && <span>Ctrl Space for suggestions</span>}
          <span className="clip grow sees" title={`In scope: ${sees.join(", ") || "no record"}`}>
            {sees.join(" ")}
          </span>
        </div>
      </div>
      <Problems path={path} onFix={onChange} />
    </>
  );
}
