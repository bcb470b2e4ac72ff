import { HttpClient } from "../../http/client";
import type { TlsOptions } from "../../http/connector";
import type { Credential } from "./credentials";

/** The connections to one API server. A connection keeps the client certificate that it was opened with. */
export class Clients {
  /** Those of an earlier certificate stay, since watches may still run on them. Idle connections time out. */
  private readonly clients = new Map<string, HttpClient>();

  constructor(
    private readonly server: URL,
    private readonly proxy: URL | undefined,
    private readonly tls: TlsOptions,
  ) {}

  for({ cert, key }: Credential, keepAlive: boolean): HttpClient {
    const id = `${keepAlive} ${cert}`;
    const client =
      this.clients.get(id) ??
      new HttpClient(this.server, { proxy: this.proxy, tls: { ...this.tls, cert, key }, keepAlive });
    this.clients.set(id, client);
    return client;
  }

  destroy(): void {
    for (const client of this.clients.values()) client.destroy();
  }
}
