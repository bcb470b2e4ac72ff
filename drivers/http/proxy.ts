import { BlockList, isIP } from "node:net";
import { UserError } from "../../engine/domain/errors";
import { hostOf, portOf } from "./urls";

const PROXY_PROTOCOLS = ["http:", "https:", "socks5:", "socks5h:"];

function inSubnet(host: string, network: string, bits: number): boolean {
  const family = isIP(host);
  if (!family || family !== isIP(network) || bits > (family === 4 ? 32 : 128)) return false;
  const subnet = new BlockList();
  const type = family === 4 ? "ipv4" : "ipv6";
  subnet.addSubnet(network, bits, type);
  return subnet.check(host, type);
}

function exempts(entry: string, target: URL): boolean {
  const host = hostOf(target);
  if (entry === "*" || entry === host) return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return inSubnet(host, network, Number(bits));

  const [, name, port] = /^\*?\[?(.+?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || (port && Number(port) !== portOf(target))) return false;
  return name.startsWith(".") ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

/** The proxy that kubectl would take from HTTPS_PROXY, HTTP_PROXY and NO_PROXY. Loopback never has one. */
export function proxyFor(target: URL, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const read = (name: string): string => (env[name] || env[name.toLowerCase()] || "").trim();
  const proxy = read(target.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const exemptions = [
    "localhost",
    "127.0.0.0/8",
    "::1",
    ...read("NO_PROXY")
      .toLowerCase()
      .split(/[,\s]+/),
  ];
  return proxy && !exemptions.some((entry) => exempts(entry, target)) ? proxy : undefined;
}

/** The proxy that the kubeconfig's `proxy-url` names, or else the environment's. */
export function proxyUrlFor(target: URL, configured?: string): URL | undefined {
  const proxy = configured ?? proxyFor(target);
  if (!proxy) return undefined;
  const url = URL.parse(proxy.includes("://") ? proxy : `http://${proxy}`);
  if (url && PROXY_PROTOCOLS.includes(url.protocol)) return url;
  // The address stays out of the message, since it may hold a password.
  throw new UserError(
    `the proxy for ${target.host} is no http, https or socks5 URL; check proxy-url and HTTPS_PROXY`,
  );
}
