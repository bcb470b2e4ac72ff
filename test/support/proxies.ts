// Loopback proxies, after RFC 9110's CONNECT and RFC 1928 and 1929. Whatever name they are asked for, they
// connect to that port on 127.0.0.1, so a test can use names that resolve nowhere.
import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

export type ProxyKind = "http" | "socks5";

export interface TunnelRequest {
  host: string;
  port: number;
  /** `user:password` */
  login?: string;
}

async function read(socket: Socket, bytes: number): Promise<Buffer> {
  for (;;) {
    const data = socket.read(bytes);
    if (data) return data;
    await once(socket, "readable");
  }
}

async function readConnect(socket: Socket): Promise<TunnelRequest> {
  let head = "";
  while (!head.endsWith("\r\n\r\n")) head += await read(socket, 1);
  const [, host, port] = /^CONNECT (.+):(\d+) HTTP\/1\.1\r\n/.exec(head)!;
  const basic = /^proxy-authorization: Basic (\S+)/im.exec(head)?.[1];
  return { host: host!, port: Number(port), login: basic && Buffer.from(basic, "base64").toString() };
}

async function readSocks(socket: Socket): Promise<TunnelRequest> {
  const counted = async () => read(socket, (await read(socket, 1))[0]!);
  await read(socket, 1);
  const hasLogin = (await counted()).includes(2);
  socket.write(Buffer.of(5, hasLogin ? 2 : 0));
  let login;
  if (hasLogin) {
    await read(socket, 1);
    login = `${await counted()}:${await counted()}`;
    socket.write(Buffer.of(1, 0));
  }
  const isName = (await read(socket, 4))[3] === 3;
  const host = isName ? `${await counted()}` : (await read(socket, 4)).join(".");
  return { host, port: (await read(socket, 2)).readUInt16BE(), login };
}

export class LoopbackProxy {
  readonly tunnels: TunnelRequest[] = [];
  readonly open = new Set<Socket>();
  /** What it does with the next requests for a tunnel. After these it opens each. */
  faults: ("ignore" | "refuse" | "hang up")[] = [];
  private readonly server = createServer((socket) => void this.serve(socket).catch(() => socket.destroy()));

  constructor(private readonly kind: ProxyKind) {}

  start() {
    return once(this.server.listen(0, "127.0.0.1"), "listening");
  }

  stop() {
    this.server.close();
    for (const socket of this.open) socket.destroy();
  }

  url(login?: string) {
    return `${this.kind}://${login ? `${login}@` : ""}127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  private async serve(client: Socket) {
    this.open.add(client);
    client.on("error", () => {}).on("close", () => this.open.delete(client));
    const tunnel = await (this.kind === "http" ? readConnect(client) : readSocks(client));
    this.tunnels.push(tunnel);
    const fault = this.faults.shift();
    if (fault === "ignore") return client.resume();
    if (fault === "hang up") return client.destroy();
    const refuses = fault === "refuse";
    client.write(
      this.kind === "http"
        ? `HTTP/1.1 ${refuses ? "403 Forbidden" : "200 OK"}\r\n\r\n`
        : Buffer.of(5, refuses ? 2 : 0, 0, 1, 0, 0, 0, 0, 0, 0),
    );
    if (refuses) return client.resume();
    const upstream = connect(tunnel.port, "127.0.0.1").on("error", () => client.destroy());
    client.on("close", () => upstream.destroy());
    return client.pipe(upstream).pipe(client);
  }
}
