import { createHash } from "node:crypto";
import { createReadStream, existsSync, statSync } from "node:fs";
import { createServer, type Server, type ServerResponse } from "node:http";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, UserError } from "../../engine/domain/errors";
import { ensureTools, installableKubernetes } from "../toolchain";
import { ARCHITECTURE, ImageBuilder, MANIFEST_TYPE, sha256Of, type Blob } from "./images";
import { systemProgram } from "./requirements";

const RELEASE = new RegExp(
  `^/release/v([\\d.]+)/bin/linux/${ARCHITECTURE}/(kubelet|kube-proxy|kubectl)(\\.sha256)?$`,
);
const REGISTRY = /^\/v2\/(.+)\/(manifests|blobs)\/([^/?]+)/;

/** A real node cannot pretend, so only a release that can be installed exactly will do. */
export function checkRelease(name: string, version: string): void {
  const release = installableKubernetes(version);
  if (release !== version) {
    throw new UserError(
      `real nodes cannot run ${name} ${version}; the nearest release they have is ${release}`,
    );
  }
}

export async function kubernetesProgram(name: string, version: string): Promise<string> {
  checkRelease(name, version);
  return (await ensureTools(["kubernetes"], { kubernetes: version })).path(name);
}

/** Passes every check that can be made before the swap, and then does not start. */
const brokenKubelet = (version: string): string =>
  `#!/bin/sh\n[ "$1" != --version ] || exec echo Kubernetes v${version}\necho "this kubelet is broken" >&2\nexit 1\n`;

/**
 * All of the outside world that real nodes have: a mirror of the Kubernetes releases, and a registry in
 * which `kube-proxy` is the real program and every other image is busybox.
 */
export class Depot {
  readonly server: Server;
  private readonly builder: ImageBuilder;
  private readonly images = new Map<string, Promise<Blob>>();

  constructor(
    folder: string,
    private readonly isBroken: (kubeletVersion: string) => boolean,
  ) {
    this.builder = new ImageBuilder(folder);
    this.server = createServer((request, response) => {
      this.answer(request.url ?? "", response).catch((error: unknown) => {
        if (response.headersSent) response.destroy();
        else response.writeHead(404).end(messageOf(error));
      });
    });
  }

  private async answer(url: string, response: ServerResponse): Promise<void> {
    const [, version, program, checksum] = RELEASE.exec(url) ?? [];
    if (version && program) {
      if (program === "kubelet" && this.isBroken(version)) {
        const text = brokenKubelet(version);
        return void response.end(checksum ? createHash("sha256").update(text).digest("hex") : text);
      }
      const file = await kubernetesProgram(program, version);
      return checksum ? void response.end(await sha256Of(file)) : send(file, response);
    }

    const [, name = "", kind, reference] = REGISTRY.exec(url) ?? [];
    if (!reference) throw new Error("not found");
    const digest = /^sha256:\w+$/.test(reference) ? reference : (await this.image(name, reference)).digest;
    response.setHeader("Docker-Content-Digest", digest);
    response.setHeader("Content-Type", kind === "manifests" ? MANIFEST_TYPE : "application/octet-stream");
    return send(path.join(this.builder.folder, digest), response);
  }

  private image(name: string, tag: string): Promise<Blob> {
    const proxyVersion = path.posix.basename(name) === "kube-proxy" ? tag.replace(/^v/, "") : "";
    const build = async (): Promise<Blob> =>
      this.builder.build(
        proxyVersion
          ? [await kubernetesProgram("kube-proxy", proxyVersion), systemProgram("nft") ?? "nft"]
          : [],
      );
    const image = this.images.get(proxyVersion) ?? build();
    this.images.set(proxyVersion, image);
    image.catch(() => this.images.delete(proxyVersion));
    return image;
  }
}

async function send(file: string, response: ServerResponse): Promise<void> {
  if (!existsSync(file)) throw new Error("not found");
  response.setHeader("Content-Length", statSync(file).size);
  if (response.req.method === "HEAD") response.end();
  else await pipeline(createReadStream(file), response);
}
