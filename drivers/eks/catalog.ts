import { z } from "zod";
import { listOf, oneOf, text } from "../../engine/config/forms";
import { UserError } from "../../engine/domain/errors";
import { compareBuilds } from "../../engine/domain/versions";
import { imageBehind, readParameter } from "../aws/images";
import { InstanceTypes } from "../aws/instance-types";
import { lineLike, lineOfAmi } from "../aws/lines";
import { providerRef } from "../aws/provider-ref";
import { Session } from "../aws/session";
import { Sources } from "../aws/sources";
import type { Catalog, Line, Offer, Question, StackSettings } from "../catalog";
import { sectionText, setting } from "../settings";
import {
  AMI_TYPES,
  clusterNameIn,
  imageParameter,
  isAmiId,
  kubeletOf,
  nodeGroupNameIn,
  parseArn,
  releaseName,
  releaseParameter,
} from "./names";
import { readAllNodeGroups, readCluster } from "./reads";
import { draftOf, type Draft } from "./request";
import { standingIn } from "./sets";
import { settingsOf } from "./settings";
import { ADOPTED_TAG } from "./stamp";

/** Each takes a call to confirm. */
const MOST_RELEASES = 20;

/** Amazon Linux's builds go by their date, and Bottlerocket's by their whole release. */
function buildOf(amiType: string, release: string): string {
  return amiType.startsWith("BOTTLEROCKET") ? release : release.replace(/.*-/, "");
}

class EksCatalog {
  private readonly session: Session;
  private readonly sources: Sources;
  private readonly types: InstanceTypes;
  private readonly cluster: string;
  private served?: Promise<string | undefined>;

  constructor(private readonly stack: StackSettings) {
    const name = sectionText(stack, "eks", "clusterName");
    if (!name) throw new UserError("noderoll:eks.clusterName is required");
    this.cluster = clusterNameIn(name);
    this.session = new Session({ ...providerRef(stack), account: parseArn(name)?.account });
    this.sources = new Sources(this.session);
    this.types = new InstanceTypes(this.session);
  }

  async lineOf(question: Question): Promise<Line | string> {
    const { image } = question.version;
    const { settings, source } = await this.draftFor(question);
    if (source?.image) return `its launch template ${source.id} has its image: change that there`;
    if (!image) return "it names no version.image: write the release that it runs";
    const controlPlane = await this.controlPlane();
    const isCustom = isAmiId(image);
    if (!isCustom && controlPlane && compareBuilds(question.minor, controlPlane) < 0) {
      return `EKS makes node groups only at the control plane's ${controlPlane}, which it is behind: see --minor`;
    }
    const line = isCustom
      ? await lineOfAmi(this.session, question)
      : await this.releasesOf(settings.amiType ?? "", image, question.minor);
    return typeof line === "string" ? line : { ...line, controlPlane };
  }

  private async controlPlane(): Promise<string | undefined> {
    const set = sectionText(this.stack, "eks", "controlPlaneVersion")?.replace(/^v/i, "");
    return set ?? (this.served ??= readCluster(this.session, this.cluster).then(({ version }) => version));
  }

  private async draftFor({ keys, version }: Question): Promise<Draft> {
    const { session, sources, types, cluster } = this;
    const read = <T>(key: string, schema: z.ZodType<T>): T | undefined => setting(key, keys[key], schema);
    const nodeGroup = {
      amiType: read("amiType", oneOf(AMI_TYPES)),
      instanceTypes: read("instanceTypes", listOf(text(), { max: Infinity, commas: true })),
      launchTemplate: read("launchTemplate", z.object({ id: z.string(), version: z.string() })),
    };
    const cloud = { kind: "eks", region: session.ref.region, cluster, nodeGroup };
    const wanted = { cloud, tuple: { kubeProxy: version.kubelet, ...version } };
    const adopt = read("adopt", text().transform(nodeGroupNameIn));
    if (!adopt) return draftOf(wanted, undefined, { sources, types });
    const lineage = (await readAllNodeGroups(session, cluster))
      .filter(({ nodegroupName, tags }) => adopt === nodegroupName || adopt === tags?.[ADOPTED_TAG])
      .sort((a, b) => Number(a.createdAt) - Number(b.createdAt));
    const standing = standingIn(lineage);
    if (!standing) throw new UserError(`cluster ${cluster} has no node group ${adopt}: check adopt`);
    return draftOf(wanted, settingsOf(standing), { sources, types });
  }

  /** The recommended image gives the owner, and is the newest to take: an AMI may be out before its release. */
  private async releasesOf(amiType: string, release: string, minor: string): Promise<Line | string> {
    const { session } = this;
    const parameter = imageParameter(amiType, minor);
    if (!parameter) return `EKS has no list of the releases of ${amiType}`;
    const recommended = await imageBehind(session, parameter);
    if (!recommended) return `EKS has no release of ${amiType} for ${minor} in ${session.ref.region}`;
    const line = await lineLike(session, recommended, minor, minor);
    if (typeof line === "string") return line;
    const build = buildOf(amiType, release);
    const wanted = line.offers
      .filter(
        ({ order }) => compareBuilds(order, build) >= 0 && compareBuilds(order, line.current.order) <= 0,
      )
      .sort((a, b) => compareBuilds(b.order, a.order))
      .slice(0, MOST_RELEASES);
    const offers: Offer[] = [];
    for (const offer of wanted) {
      const image = await this.releaseOf(amiType, minor, offer);
      if (image)
        offers.push({ ...offer, image, name: releaseName(amiType, image), kubelet: kubeletOf(image) });
    }
    const current = { id: build, order: build, name: releaseName(amiType, release) };
    return { id: line.id, current, offers, byMinor: true };
  }

  /** Nothing, unless EKS's parameters know the AMI as a release. */
  private async releaseOf(amiType: string, minor: string, offer: Offer): Promise<string | undefined> {
    const isNamed = amiType.startsWith("BOTTLEROCKET");
    const release = isNamed ? offer.id : `${offer.kubelet ?? minor}-${offer.id}`;
    const listed = await readParameter(this.session, releaseParameter(amiType, minor, release) ?? "");
    if (listed || !(isNamed || offer.kubelet)) return listed;
    const image = await readParameter(this.session, imageParameter(amiType, minor, release) ?? "");
    return image === offer.image ? release : undefined;
  }
}

export function openCatalog(stack: StackSettings): Catalog {
  const catalog = new EksCatalog(stack);
  return (question) => catalog.lineOf(question);
}
