import type { V1LabelSelector, V1NetworkPolicyPeer, V1Service } from "@kubernetes/client-node";
import { TEMPLATE_HASH_LABEL } from "../../../engine/domain/marks";
import { selectorOf } from "../../../engine/domain/matching";
import type { HashUser } from "../../../engine/domain/objects";
import type { Raw } from "../connection/answers";
import type { ApiObject } from "../listing";
import { identityOf, labelSelectorOf } from "./shared";

/** The client's types rename `from`; the server does not. */
interface NetworkPolicy extends ApiObject {
  readonly spec?: {
    readonly podSelector?: V1LabelSelector;
    readonly ingress?: readonly { readonly from?: V1NetworkPolicyPeer[] }[];
    readonly egress?: readonly { readonly to?: V1NetworkPolicyPeer[] }[];
  };
}

function hashUserOf(kind: string, object: ApiObject, all: HashUser["selectors"]): HashUser | undefined {
  const { namespace, name } = identityOf(object);
  const selectors = all.filter(({ selector }) => selector.some(({ key }) => key === TEMPLATE_HASH_LABEL));
  return selectors.length > 0 ? { object: `${kind}/${namespace}/${name}`, selectors } : undefined;
}

export function slimService(object: Raw<V1Service>): HashUser | undefined {
  const { namespace } = identityOf(object);
  return hashUserOf("Service", object, [{ namespace, selector: selectorOf(object.spec?.selector ?? {}) }]);
}

export function slimNetworkPolicy(object: NetworkPolicy): HashUser | undefined {
  const { namespace } = identityOf(object);
  const { podSelector, ingress = [], egress = [] } = object.spec ?? {};
  const peers: V1NetworkPolicyPeer[] = [
    { podSelector },
    ...ingress.flatMap(({ from = [] }) => from),
    ...egress.flatMap(({ to = [] }) => to),
  ];
  const selectors = peers.map((peer) => ({
    ...(!peer.namespaceSelector && { namespace }),
    selector: labelSelectorOf(peer.podSelector ?? {}),
  }));
  return hashUserOf("NetworkPolicy", object, selectors);
}
