import { UserError } from "../../engine/domain/errors";

export type ToolName = "node" | "pulumi" | "etcd" | "kubernetes";

const DEFAULT_KUBERNETES = "1.34.3";

/** For each minor version, a patch release that both conda-forge and the Kubernetes project publish. */
const KUBERNETES_RELEASES = ["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", DEFAULT_KUBERNETES];
const OLDER_PATCHES = ["1.32.2", "1.33.2", "1.34.0"];

/** The release to install for a wanted version such as `1.33` or `v1.33.1-eks-4f2`: always of the same minor. */
export function installableKubernetes(wanted: string): string {
  const [, minor, patch] = /^v?(\d+\.\d+)(\.\d+)?(?:[-+].*)?$/.exec(wanted.trim()) ?? [];
  const exact = `${minor}${patch}`;
  if (OLDER_PATCHES.includes(exact)) return exact;
  const release = KUBERNETES_RELEASES.find((candidate) => candidate.startsWith(`${minor}.`));
  if (release) return release;
  throw new UserError(
    `the sandbox has no Kubernetes "${wanted}"; choose one of ${KUBERNETES_RELEASES.join(", ")}`,
  );
}

/** The release of that minor version, or else the oldest or the newest. */
export function nearestKubernetes(version: string): string {
  const minorOf = (text: string): number => Number(/^v?1\.(\d+)/.exec(text)?.[1]);
  return KUBERNETES_RELEASES.find((release) => minorOf(release) >= minorOf(version)) ?? DEFAULT_KUBERNETES;
}

/** Where the makers publish their releases. */
export type Sites = Record<ToolName, string>;

export const OFFICIAL_SITES: Sites = {
  node: "https://nodejs.org/dist",
  pulumi: "https://github.com/pulumi/pulumi/releases/download",
  etcd: "https://github.com/etcd-io/etcd/releases/download",
  kubernetes: "https://dl.k8s.io/release",
};

export interface Platform {
  os: NodeJS.Platform;
  arch: string;
}

export interface Download {
  url: string;
  /** A `sha256sum` listing, or a file that holds this download's hash alone. */
  checksums: string;
  /** For an archive, the folder that takes the contents of its top folder. Otherwise it is one program. */
  unpackInto?: "." | "bin";
}

export interface Tool {
  name: ToolName;
  /** Programs that must report an accepted version, with the arguments that print it. */
  programs: Record<string, string[]>;
  /** Programs that must be beside the first one or on PATH. */
  companions: string[];
  /** The semver range that a copy on PATH must satisfy. */
  accepts: string;
  conda: { version: string; packages: string[] };
  official: { version: string; downloads(site: string, platform: Platform): Download[] | undefined };
}

export const PULUMI_HOSTS = ["pulumi-language-nodejs", "pulumi-resource-pulumi-nodejs"];

const NODE = "22.22.3";
const PULUMI = "3.206.0";
const ETCD = "3.6.5";

export const goArch = (arch: string): string => (arch === "x64" ? "amd64" : arch);

const node: Tool = {
  name: "node",
  programs: { node: ["--version"] },
  companions: [],
  accepts: ">=22.19",
  conda: { version: NODE, packages: ["nodejs"] },
  official: {
    version: NODE,
    downloads: (site, { os, arch }) => [
      {
        url: `${site}/v${NODE}/node-v${NODE}-${os}-${arch}.tar.gz`,
        checksums: `${site}/v${NODE}/SHASUMS256.txt`,
        unpackInto: ".",
      },
    ],
  },
};

const pulumi: Tool = {
  name: "pulumi",
  programs: { pulumi: ["version"] },
  companions: PULUMI_HOSTS,
  accepts: "^3.125",
  conda: { version: "3.125.0", packages: ["pulumi-core"] },
  official: {
    version: PULUMI,
    downloads: (site, { os, arch }) => [
      {
        url: `${site}/v${PULUMI}/pulumi-v${PULUMI}-${os}-${arch}.tar.gz`,
        checksums: `${site}/v${PULUMI}/pulumi-${PULUMI}-checksums.txt`,
        unpackInto: "bin",
      },
    ],
  },
};

const etcd: Tool = {
  name: "etcd",
  programs: { etcd: ["--version"] },
  companions: [],
  accepts: "^3.4.16",
  conda: { version: "3.4.16", packages: ["etcd"] },
  official: {
    version: ETCD,
    downloads: (site, { os, arch }) => [
      {
        url: `${site}/v${ETCD}/etcd-v${ETCD}-${os}-${goArch(arch)}.${os === "linux" ? "tar.gz" : "zip"}`,
        checksums: `${site}/v${ETCD}/SHA256SUMS`,
        unpackInto: "bin",
      },
    ],
  },
};

function kubernetes(wanted: string | undefined, { os }: Platform): Tool {
  const version = installableKubernetes(wanted ?? DEFAULT_KUBERNETES);
  const servers = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
  const agents = os === "linux" ? ["kubelet", "kube-proxy"] : [];
  const programs = {
    ...Object.fromEntries([...servers, ...agents].map((name) => [name, ["--version"]])),
    kubectl: ["version", "--client"],
  };
  return {
    name: "kubernetes",
    programs,
    companions: [],
    // A later minor will not do: the skew policy ties the nodes' versions to the control plane's.
    accepts: wanted === undefined ? `~${version}` : version,
    conda: {
      version,
      packages: ["kubernetes-server", "kubernetes-client", ...(agents.length ? ["kubernetes-node"] : [])],
    },
    official: {
      version,
      downloads: (site, { arch }) =>
        os === "linux"
          ? Object.keys(programs)
              .map((name) => `${site}/v${version}/bin/linux/${goArch(arch)}/${name}`)
              .map((url) => ({ url, checksums: `${url}.sha256` }))
          : undefined,
    },
  };
}

export function describeTool(name: ToolName, platform: Platform, kubernetesVersion?: string): Tool {
  return name === "kubernetes" ? kubernetes(kubernetesVersion, platform) : { node, pulumi, etcd }[name];
}
