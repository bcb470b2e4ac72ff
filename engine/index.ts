export { listPools, readJournal, readLiveRun, readStatus, sendRequest } from "./controls";
export { LeaseHeldError, leaseName } from "./executor/lease";
export { readHistory } from "./domain/records/history";
export { announceRemovals, announceRetirement, claimGroup, forgetPool, retireGroup } from "./retirement";
export { runRollout, diffPool } from "./run";
