/** The editor's routes, over one WebSocket that is opened again whenever it is needed. */

import { parseExact } from "../json";
import { ApiFailure, type Schemas } from "./client";
import { savedToken } from "./token";

export type EditorRequest = Schemas["EditorRequest"];

interface Answers {
  validate: Schemas["Validation"];
  preview: Schemas["Preview"];
  complete: Schemas["Completions"];
  tokens: Schemas["Tokens"];
  hover: Schemas["Hover"];
  schema: Schemas["ProposedSchema"];
}

interface Reply {
  id: number;
  result?: unknown;
  error?: Schemas["ApiError"];
  cancelled?: boolean;
}

const CLOSED =
  "The editor's WebSocket is closed, so nothing is checked or previewed; the console keeps trying. If the node is up, " +
  "a proxy may not be passing WebSockets, or the draft and its samples are larger than a request may be.";

const waiting = new Map<number, PromiseWithResolvers<unknown>>();
let socket: Promise<WebSocket> | undefined;
let lastId = 0;

function settle({ id, result, error }: Reply) {
  if (result !== undefined) waiting.get(id)?.resolve(result);
  else
    waiting
      .get(id)
      ?.reject(new ApiFailure(error?.message ?? "A newer request took its place.", error?.error_code ?? 0));
  waiting.delete(id);
}

function open(): Promise<WebSocket> {
  const token = savedToken();
  const opening = new WebSocket("/editor/ws" + (token ? `?access_token=${encodeURIComponent(token)}` : ""));
  opening.onmessage = (message: MessageEvent<string>) => settle(parseExact(message.data) as Reply);
  opening.onclose = () => {
    socket = undefined;
    for (const id of waiting.keys()) settle({ id, error: { message: CLOSED, error_code: 0 } });
  };
  return new Promise((resolve) => (opening.onopen = () => resolve(opening)));
}

export function ask<Method extends keyof Answers>(method: Method, params: EditorRequest): Promise<Answers[Method]> {
  const id = ++lastId;
  const answer = Promise.withResolvers<unknown>();
  waiting.set(id, answer);
  socket ??= open();
  void socket.then((opened) => opened.send(JSON.stringify({ id, method, params })));
  return answer.promise as Promise<Answers[Method]>;
}
