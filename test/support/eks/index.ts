// The EKS of the fake AWS. `FakeAws.start("eks")` holds callers to examples/iam/eks.json.
import { EventEmitter } from "node:events";
import type { Instance, Region } from "../aws/region";
import { CLUSTER } from "./catalog";
import { EksCluster } from "./cluster";
import { found } from "./errors";
import type { NodeGroup } from "./node-group";
import { Operations } from "./operations";

export * from "./catalog";

/** Emits `mapped` when a role enters or leaves `aws-auth`. */
export class Eks extends EventEmitter<{ mapped: [role: string, isMapped: boolean] }> {
  readonly operations = new Operations();
  readonly quotas = { nodeGroups: 30, nodesPerGroup: 450 };
  /** Each time that EKS began to remove nodes itself, as `cause: node group`. */
  readonly rolls: string[] = [];
  /** A cluster's move to `UPDATING` is eventually consistent: with this, only its update shows the work. */
  statusLags = false;
  readonly clusters = new Map<string, EksCluster>();
  /** The one that exists from the start. */
  readonly cluster = this.addCluster(CLUSTER);

  constructor(readonly region: Region) {
    super();
  }

  addCluster(name: string): EksCluster {
    this.clusters.set(name, new EksCluster(this, name));
    return this.clusterNamed(name);
  }

  clusterNamed(name: string): EksCluster {
    return found(this.clusters.get(name), `No cluster found for name: ${name}.`);
  }

  /** Of every cluster. */
  get nodeGroups(): NodeGroup[] {
    return [...this.clusters.values()].flatMap(({ nodeGroups }) => [...nodeGroups.values()]);
  }

  nodeGroupOf({ group }: Instance): NodeGroup | undefined {
    return this.nodeGroups.find(({ groupName }) => groupName === group);
  }

  /** `rolls`, and the instances that an Auto Scaling group removed of its own choice. */
  rollerCalls(): string[] {
    return [...this.rolls, ...this.region.victims.map((id) => `Auto Scaling removed ${id}`)];
  }

  advance(): void {
    for (const nodeGroup of this.nodeGroups) nodeGroup.advance();
    this.operations.advance();
  }

  /** Ends, without the wait, all that is under way and not held: operations, boots and terminations. */
  settle(): void {
    for (let round = 0; round < 3; round++) {
      for (const nodeGroup of this.nodeGroups) nodeGroup.advance();
      this.operations.finish();
      this.region.advance();
    }
  }
}
