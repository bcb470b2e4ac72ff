// Opens connections, directly or through a proxy's tunnel. undici's ProxyAgent cannot give up a tunnel that a
// proxy never answers, and queues later requests behind it. Its SOCKS support is still experimental.
import type { Socket } from "node:net";
import { createSecureContext } from "node:tls";
import type { buildConnector } from "undici";
import { networkProblem } from "./errors";
import { loadUndici } from "./undici";
import { basicAuthorization, credentialsOf, hostOf, portOf } from "./urls";

export interface TlsOptions {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly rejectUnauthorized?: boolean;
  /** The name to send and to verify, in place of the URL's host. */
  readonly servername?: string;
}

/** Each request has a deadline of its own, which covers connecting. */
const CONNECTING = { timeout: 0, allowH2: false };

async function httpTunnel(socket: Socket, proxy: URL, target: URL): Promise<void> {
  const { Client, connect } = loadUndici();
  const client = new Client(`http://${proxy.host}`, {
    // undici asks again when the socket is lost, and would take a dead one for ever.
    connect: (_, done) =>
      process.nextTick(() => (socket.destroyed ? done(new Error("it hung up"), null) : done(null, socket))),
  });
  const host = `${target.hostname}:${portOf(target)}`;
  const headers = { host, "proxy-authorization": basicAuthorization(proxy) };
  const { statusCode } = await connect.call(client, { path: host, headers });
  if (statusCode !== 200) throw new Error(`it answered ${statusCode}`);
}

async function socksTunnel(socket: Socket, proxy: URL, target: URL): Promise<void> {
  const { SocksClient } = await import("socks");
  const { user, password } = credentialsOf(proxy);
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId: user, password },
    // As with kubectl, the proxy resolves names: they often exist only on its side.
    destination: { host: hostOf(target), port: portOf(target) },
  });
}

/** Its connections share one TLS context, since parsing the certificates costs more than a handshake. */
function directConnector(target: URL, tls: TlsOptions): buildConnector.connector {
  let connect: buildConnector.connector | undefined;
  // At the first connection, so that a bad key fails a request.
  return (options, done) => {
    connect ??= loadUndici().buildConnector({
      ...tls,
      ...CONNECTING,
      ...(target.protocol === "https:" && { secureContext: createSecureContext(tls) }),
    });
    return connect(options, done);
  };
}

export function connectorFor(target: URL, proxy: URL | undefined, tls: TlsOptions): buildConnector.connector {
  const { buildConnector } = loadUndici();
  const toTarget = directConnector(target, tls);
  if (!proxy) return toTarget;

  const toProxy = buildConnector(CONNECTING);
  const address = {
    protocol: proxy.protocol,
    hostname: hostOf(proxy),
    host: proxy.host,
    port: `${portOf(proxy)}`,
  };
  const openTunnel = proxy.protocol.startsWith("socks") ? socksTunnel : httpTunnel;
  return (options, done) => {
    // A new error, since undici would retry some of its own for ever, and those of socks hold the password.
    const fail = (error: unknown): void =>
      done(new Error(`the proxy at ${proxy.host} opened no tunnel: ${networkProblem(error)}`), null);
    // This returns the socket, which undici destroys once no request waits for it.
    return toProxy(address, (error, socket) => {
      if (error) return fail(error);
      openTunnel(socket, proxy, target)
        .then(() => {
          if (target.protocol === "https:") toTarget({ ...options, httpSocket: socket }, done);
          else done(null, socket);
        })
        .catch((cause: unknown) => {
          socket.destroy();
          fail(cause);
        });
    });
  };
}
