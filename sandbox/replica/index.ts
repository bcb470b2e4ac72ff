export { buildReplica } from "./build";
export type { Replica, ReplicaProgress } from "./build";
export { checkSize, REPLICA_LIMIT } from "./limit";
