import http from "node:http";
import https from "node:https";
import { BlockList, isIP } from "node:net";
import { UserError } from "../../engine/domain/errors";

/** A URL's host, without the brackets around an IPv6 address. */
function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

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
  const targetPort = target.port || (target.protocol === "https:" ? "443" : "80");
  if (!name || (port && port !== targetPort)) return false;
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

/** A pool of connections to the target's host, through the proxy if there is one. */
export async function agentFor(
  target: URL,
  proxy: string | undefined,
  options: http.AgentOptions = {},
): Promise<http.Agent> {
  const secure = target.protocol === "https:";
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);

  const url = URL.parse(proxy.includes("://") ? proxy : `http://${proxy}`);
  if (url?.protocol === "socks5:" || url?.protocol === "socks5h:") {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // As with kubectl, the proxy resolves names: they often exist only on its side.
    return new SocksProxyAgent(url.href.replace(/^socks5:/, "socks5h:"), options);
  }
  // The address stays out of the message, since it may hold a password.
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new UserError(
      `the proxy for ${target.host} is no http, https or socks5 URL; check proxy-url and HTTPS_PROXY`,
    );
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy: url });
}
