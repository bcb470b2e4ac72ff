/** The largest cluster on which an upgrade begins. These are the limits that Kubernetes itself states. */
export const LARGEST = { nodes: 5000, pods: 150_000 } as const;

/** Blue-green can double a cluster, and a rollout must still be able to read what it has made. */
export const ROOM_FOR_SURGE = 2;
