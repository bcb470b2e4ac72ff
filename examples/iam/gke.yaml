# A custom role for whoever runs Pulumi with `noderoll:cloud: gke`; see docs/gke.md.
#   gcloud iam roles create noderoll --project my-project --file gke.yaml
# A preview needs only the permissions that end in `get`, `list` or `getAccessToken`.
# GKE's service agent makes each node pool's templates and groups, so this role need not.
title: noderoll
stage: GA
includedPermissions:
  # Every rollout.
  - container.clusters.get
  - container.clusters.update # makes and deletes node pools, and allows any other change to a cluster
  - container.operations.get
  - compute.instanceGroupManagers.get
  - compute.instanceGroupManagers.update
  - compute.instanceTemplates.get
  - compute.instances.get
  - compute.instances.list
  - compute.machineTypes.get
  - compute.zoneOperations.get

  # Preflight, which warns of what it could not check.
  - container.clusters.list
  - container.operations.list # required with `gke.controlPlaneVersion`
  - compute.regions.get
  - compute.reservations.get

# Grant each of the rest on its one account. In a role on the project, it would reach every account.

# Making a node pool: roles/iam.serviceAccountUser on the nodes' account.
# - iam.serviceAccounts.actAs

# `gcp:impersonateServiceAccount`: roles/iam.serviceAccountTokenCreator on that account, which then holds the others.
# - iam.serviceAccounts.getAccessToken
