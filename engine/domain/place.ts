/** Where a pool is, as people know it. */
export interface Place {
  /** The kubeconfig's context, or else the API server's host. */
  readonly cluster?: string;
  readonly stack?: string;
}

/** `cluster prod, stack eu`. Empty where neither is known. */
export function describePlace({ cluster, stack }: Place): string {
  return [cluster && `cluster ${cluster}`, stack && `stack ${stack}`].filter(Boolean).join(", ");
}

/** `pool web (cluster prod, stack eu)`. */
export function describePool(name: string, place: Place): string {
  const where = describePlace(place);
  return where ? `pool ${name} (${where})` : `pool ${name}`;
}
