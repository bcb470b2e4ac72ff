export { buildReplica } from "./build";
export type { Replica, ReplicaOptions, ReplicaProgress } from "./build";
export { checkSize, REPLICA_LIMIT } from "./limit";
export type { NotReproduced } from "./omissions";
