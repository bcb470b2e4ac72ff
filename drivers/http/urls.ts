import { unescape } from "node:querystring";

const DEFAULT_PORTS: Readonly<Record<string, number>> = { "https:": 443, "socks5:": 1080, "socks5h:": 1080 };

/** Without the brackets around an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port || (DEFAULT_PORTS[url.protocol] ?? 80));
}

export function credentialsOf(url: URL): { user: string; password: string } {
  return { user: unescape(url.username), password: unescape(url.password) };
}

/** The header's value, for a URL that has `user:password@`. */
export function basicAuthorization(url: URL): string | undefined {
  const { user, password } = credentialsOf(url);
  return user || password ? `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` : undefined;
}
