import { QueryCache, QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import { asObject, asText, parseExact } from "../json";
import type { components, paths } from "./schema";
import { savedToken } from "./token";

export type Schemas = components["schemas"];
export type Diagnostic = Schemas["Diagnostic"];

export class ApiFailure extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly diagnostics: Diagnostic[] = [],
  ) {
    super(message);
  }
}

export const POLL_MS = 2000;

const UNREACHABLE = "The node does not answer. Check that it is running; the console keeps trying.";
const UNANSWERED =
  "The node did not answer. Check that it is running, and whether this took effect, before you try again.";

export const api = createClient<paths>();

api.use({
  onRequest({ request }) {
    const token = savedToken();
    if (token && !request.headers.has("Authorization")) request.headers.set("Authorization", `Bearer ${token}`);
  },
  onError: ({ request, schemaPath }) =>
    new ApiFailure(request.method === "GET" || schemaPath.endsWith("/plan") ? UNREACHABLE : UNANSWERED, 0),
});

interface Answer<T> {
  data?: T;
  error?: unknown;
  response: Response;
}

/** The body of a success; anything else is thrown as an `ApiFailure`. */
export async function body<T>(request: Promise<Answer<T>>): Promise<T> {
  const { data, error, response } = await request;
  if (response.ok) return data as T;
  const { message, diagnostics } = asObject(error) as Partial<Schemas["ApiError"]>;
  throw new ApiFailure(message ?? (asText(error) || response.statusText), response.status, diagnostics ?? []);
}

/** For an answer that holds records, asked for with `parseAs: "text"`. */
export async function exactBody<T>(request: Promise<Answer<string>>): Promise<T> {
  return parseExact(await body(request)) as T;
}

export const queryClient: QueryClient = new QueryClient({
  // The node is often on loopback, which works while the browser is "offline".
  defaultOptions: {
    queries: {
      retry: false,
      networkMode: "always",
      refetchInterval: ({ state: { error } }) => error instanceof ApiFailure && error.status === 0 && POLL_MS,
    },
    mutations: { networkMode: "always" },
  },
  queryCache: new QueryCache({
    onError(error, query) {
      const refused = error instanceof ApiFailure && error.status === 401;
      if (refused && query.queryKey[0] !== "about") void queryClient.invalidateQueries({ queryKey: ["about"] });
    },
  }),
});
