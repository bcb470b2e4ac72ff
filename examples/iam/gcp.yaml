# A custom role for whoever runs Pulumi with `noderoll:cloud: gcp`; see docs/gcp.md.
#   gcloud iam roles create noderoll --project my-project --file gcp.yaml
# A preview needs only the permissions that end in `get`, `list`, `access` or `getAccessToken`.
title: noderoll
stage: GA
includedPermissions:
  # Every rollout.
  - compute.instanceGroupManagers.get
  - compute.instanceGroupManagers.update
  - compute.instanceTemplates.get
  - compute.instanceTemplates.useReadOnly
  - compute.instances.get
  - compute.instances.list
  - compute.machineTypes.get
  - compute.zoneOperations.get

  # Giving a group a template, for which Compute Engine checks that you could create its machines.
  - compute.instances.create
  - compute.instances.setLabels
  - compute.instances.setMetadata
  - compute.instances.setServiceAccount
  - compute.instances.setTags
  - compute.disks.create
  - compute.images.useReadOnly
  - compute.subnetworks.use
  - compute.subnetworks.useExternalIp # only with `externalIp`

  # Making a `NodePool`.
  - compute.instanceTemplates.create
  - compute.instanceGroupManagers.create
  - compute.instanceGroupManagers.delete
  - compute.instanceGroups.create
  - compute.instanceGroups.delete
  - compute.networks.get
  - compute.subnetworks.get
  - compute.zones.get
  - compute.images.get # also for preflight and `noderoll bump`
  - compute.globalOperations.get # also for deleting old templates

  # Deleting old templates.
  - compute.instanceTemplates.list
  - compute.instanceTemplates.delete
  - compute.instanceGroupManagers.list

  # Regional groups.
  - compute.regionOperations.get

  # Preflight.
  - compute.reservations.get
  - compute.autoscalers.get

  # `noderoll bump`, in the image's project.
  - compute.images.list

# Grant each of the rest on its one resource. In a role on the project, it would reach every account or secret.

# Giving a group a template: roles/iam.serviceAccountUser on the nodes' account.
# - iam.serviceAccounts.actAs

# Preflight of the join token: roles/secretmanager.secretAccessor on the join secret.
# - secretmanager.versions.access

# `gcp:impersonateServiceAccount`: roles/iam.serviceAccountTokenCreator on that account, which then holds the others.
# - iam.serviceAccounts.getAccessToken
