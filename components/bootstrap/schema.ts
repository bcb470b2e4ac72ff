import { expected, flag, form, Refusal, text } from "../../engine/config/forms";

/** The facts of `kubeadm token create --print-join-command`, but for the token. */
export interface KubeadmJoin {
  /** The API server, as `host:port`. */
  readonly endpoint: string;
  /** As `sha256:HEX`. */
  readonly caCertHash: string;
  /**
   * Whether a cloud controller manager initialises new nodes. Without one, they would stay tainted.
   * @default the kubelet sets the node's providerID itself, and waits for no controller
   */
  readonly externalCloudProvider?: boolean;
}

const endpoint = form<string, string>({ form: "host:port", type: "string" }, (value) => {
  const address = String(value)
    .toLowerCase()
    .replace(/^https:\/\/([^/]*?)(:\d+)?\/?$/, (_, host: string, port = ":443") => host + port);
  return /^([a-z0-9.-]+|\[[0-9a-f:]+\]):\d{1,5}$/.test(address)
    ? address
    : // It may be a whole join command, token and all, so it is not repeated.
      new Refusal("must be the API server as host:port, such as 10.0.0.2:6443");
});

const caCertHash = form<string, string>({ form: "sha256:HASH", type: "string" }, (value) => {
  const hash = /^(?:sha256:)?([0-9a-f]{64})$/.exec(String(value).toLowerCase())?.[1];
  return hash ? `sha256:${hash}` : expected("the sha256:... that kubeadm's join command shows", value);
});

/** The fields of `KubeadmJoin`, for each cloud to spread into its own schema. */
export const kubeadmJoinFields = {
  endpoint: endpoint.describe("The API server that nodes join."),
  caCertHash: caCertHash.describe("As `kubeadm token create --print-join-command` prints it."),
  externalCloudProvider: flag
    .optional()
    .describe("Set it where a cloud controller manager initialises nodes."),
};

/** The name of a secret. Refuses the token itself, without repeating it. */
export const secretName = text().refine((name) => !/^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(name), {
  error: "looks like a join token: put the token in the cloud's secret store, and name that secret here",
  abort: true,
});
