import { useMutation } from "@tanstack/react-query";
import { WandSparkles } from "lucide-react";
import { ask } from "../api/editor";
import { currentTopology, editorRequest, useTopology } from "../builder/store";
import { setAt, type JsonObject, type Path } from "../json";
import { inputsOf } from "../topology/model";
import { Button } from "../ui/Button";
import { Failure } from "../ui/states";

interface Props {
  /** Of the format. */
  path: Path;
  format: string;
  onSchema: (schema: string) => void;
}

/** Fills a format's `schema` in from what its node gives, or for a sink what reaches it. */
export function ProposeSchema({ path, format, onSchema }: Props) {
  const node = useTopology().nodes[Number(path[1])];
  const propose = useMutation({
    // Without this format, or a schema that it already has would be proposed again.
    mutationFn: () =>
      ask("schema", {
        ...editorRequest(),
        topology: setAt(currentTopology(), path, undefined) as JsonObject,
        node: node?.id,
        field: String(path.at(-1)),
        format,
      }),
  });
  // A source's records are read by the schema that wrote them.
  if (!node || inputsOf(node).length === 0) return null;
  return (
    <>
      <div>
        <Button
          className="small"
          icon={WandSparkles}
          title="Write a schema that fits the records here"
          disabled={propose.isPending}
          onClick={() => propose.mutate(undefined, { onSuccess: ({ schema }) => onSchema(schema) })}
        >
          Propose a schema
        </Button>
      </div>
      {propose.error && <Failure error={propose.error} />}
    </>
  );
}
