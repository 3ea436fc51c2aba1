import { chooseFile } from "../files";
import { readTopology, toTopology, type Topology } from "./model";

async function read(file: File): Promise<Topology> {
  const text = await file.text();
  if (!/\.ya?ml$/i.test(file.name)) return readTopology(text);
  const { parse } = await import("yaml");
  return toTopology(parse(text, { merge: true }));
}

/** Asks for a file, which is YAML if its name says so, as on the command line. */
export function chooseTopology(onChosen: (reading: Promise<Topology>) => void) {
  chooseFile(".json,.jsonc,.yaml,.yml", (file) => onChosen(read(file)));
}
