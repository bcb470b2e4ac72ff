// Beside the transport's own calls, which would take a Service's 401 or its plain text for the API server's.
import type { ServiceAnswer, ServiceCall } from "../../engine/ports/service-proxy";
import { proxyUrlFor } from "../http/proxy";
import { requestText } from "../http/text";
import type { Transport } from "./connection/transport";

export async function callService(
  transport: Transport,
  { namespace, service, path, form }: ServiceCall,
  signal: AbortSignal,
): Promise<ServiceAnswer> {
  const base = transport.urlOf({ path: `/api/v1/namespaces/${namespace}/services/${service}/proxy` });
  const url = new URL(base.href + path);
  const { headers, cert, key } = await transport.credential();
  const { proxy, tls } = transport.directRoute;
  return requestText(
    url,
    { proxy: proxyUrlFor(url, proxy), tls: { ...tls, cert, key, servername: transport.tlsServerName } },
    {
      method: form ? "POST" : "GET",
      headers: {
        "user-agent": "noderoll",
        ...(form && { "content-type": "application/x-www-form-urlencoded" }),
        ...headers,
      },
      body: form,
      signal,
    },
  );
}
