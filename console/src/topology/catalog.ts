/** The operators and their fields, as the server's JSON Schema describes them. */

import { plural } from "../format";
import { asList, asText, isObject, own } from "../json";
import type { TopologyNode } from "./model";

export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  title?: string;
  description?: string;
  type?: string | string[];
  const?: unknown;
  enum?: string[];
  default?: unknown;
  examples?: string[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  pattern?: string;
  "x-widget"?: "expression" | "duration" | "topic" | "format" | "input" | "name";
  "x-sees"?: string[];
  "x-tag"?: string;
}

export interface Operator extends Schema {
  title: string;
  properties: Record<string, Schema>;
  "x-group": string;
  "x-inputs": { min: number; max: number; kinds: string[] };
  "x-gives": string[];
  /** The field that lists its named outputs. */
  "x-branches"?: string;
  "x-late"?: boolean;
}

export class Catalog {
  readonly operators: Operator[];
  /** The object form of each format, by name. */
  readonly formats: Map<string, Schema>;

  constructor(readonly document: Schema) {
    const definitions = Object.values(document.$defs ?? {});
    this.operators = definitions.filter((schema): schema is Operator => "x-group" in schema);
    const forms = document.$defs?.Format?.anyOf?.filter((form) => form.properties) ?? [];
    this.formats = new Map(forms.map((form) => [asText(form.properties?.type?.const), form]));
  }

  operator(name: string): Operator | undefined {
    return this.operators.find((operator) => operator.title === name);
  }

  branches(node: TopologyNode): string[] {
    const field = this.operator(node.op)?.["x-branches"];
    const branches = field ? asList(node[field]).filter(isObject) : [];
    return [...new Set(branches.map((branch) => asText(branch.name)).filter(Boolean))];
  }

  /** One line on what a node does: its topic, window or first expression. */
  summary(node: TopologyNode): string {
    if (isObject(node.window) && node.window.type) return Object.values(node.window).slice(0, 2).map(asText).join(" ");
    if (this.branches(node).length > 0) return plural(this.branches(node).length, "output");
    if (isObject(node.fields)) return Object.keys(node.fields).join(", ");
    const telling = Object.entries(this.operator(node.op)?.properties ?? {}).filter(
      ([name, field]) => own(node, name) !== undefined && /topic|expression|duration/.test(field["x-widget"] ?? ""),
    );
    const value = telling[0] ? node[telling[0][0]] : node.pattern;
    return Array.isArray(value) ? value.map(asText).join(", ") : asText(value);
  }
}

/** What a field holds when it is first added. */
export function blank(schema: Schema): unknown {
  if (schema.const !== undefined) return schema.const;
  if (schema.oneOf?.[0]) return blank(schema.oneOf[0]);
  if (schema.type === "array") return [];
  if (schema.type !== "object") return "";
  const fixed = Object.entries(schema.properties ?? {}).filter(([, field]) => field.const !== undefined);
  return Object.fromEntries(fixed.map(([name, field]) => [name, field.const]));
}
