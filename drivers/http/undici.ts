// The few parts of undici that we use, loaded on first use. Its entry point takes nearly three times as long to load,
// and replaces the dispatcher of the whole process's `fetch`. These paths are not a documented interface, so
// package.json allows only patch releases.
import type * as undici from "undici";
import type { Dispatcher } from "undici";

interface Undici {
  readonly Client: typeof undici.Client;
  readonly Pool: typeof undici.Pool;
  readonly buildConnector: typeof undici.buildConnector;
  readonly decompress: typeof undici.interceptors.decompress;
  readonly request: (
    this: Dispatcher,
    options: Dispatcher.RequestOptions,
  ) => Promise<Dispatcher.ResponseData>;
  readonly connect: (
    this: Dispatcher,
    options: Omit<Dispatcher.ConnectOptions, "origin">,
  ) => Promise<Dispatcher.ConnectData>;
}

let loaded: Undici | undefined;

/* eslint-disable @typescript-eslint/no-require-imports -- many commands send no request */
export function loadUndici(): Undici {
  return (loaded ??= {
    Client: require("undici/lib/dispatcher/client"),
    Pool: require("undici/lib/dispatcher/pool"),
    buildConnector: require("undici/lib/core/connect"),
    decompress: require("undici/lib/interceptor/decompress"),
    request: require("undici/lib/api/api-request"),
    connect: require("undici/lib/api/api-connect"),
  });
}
