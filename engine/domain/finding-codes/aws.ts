import type { CodeEntries } from "./entry";

export const AWS_CODES = {
  "image-version": {
    severity: "blocker",
    harm: "stall",
    meaning:
      "The AMI holds another kubelet than the tuple. Of Bottlerocket, only the minor version is known.",
    fix: "Change `version.image` and `version.kubelet` together.",
  },
  "image-bootstrap": {
    severity: "blocker",
    harm: "stall",
    meaning: "The AMI cannot read this kind of bootstrap.",
    fix: "Change `bootstrap.type`, or the image.",
  },
  "image-root-device": {
    severity: "blocker",
    harm: "outage",
    meaning: "The AMI boots from another device than the one that the disk settings apply to.",
    fix: "Set `disk.rootDevice`.",
  },
  "image-disk-size": {
    severity: "blocker",
    harm: "stall",
    meaning: "The disk is smaller than the AMI's snapshot.",
    fix: "Raise `disk.sizeGiB`.",
  },
  "image-gpu-driver": {
    severity: "blocker",
    harm: "stall",
    meaning: "The AMI has no driver for the instance type's GPUs.",
    fix: "Use its nvidia variant, or set `gpuResources` where an operator installs the driver.",
  },
  "mixed-gpu-types": {
    severity: "warning",
    harm: "unchecked",
    meaning: "The instance types have no kind of GPU in common, so no node is checked for one.",
    fix: "Give those with GPUs a pool of their own.",
  },
  "instance-type-unknown": {
    severity: "blocker",
    harm: "stall",
    meaning: "The region has no such instance type.",
    fix: "Correct it.",
  },
  "subnet-zone": {
    severity: "blocker",
    harm: "stall",
    meaning: "A subnet does not exist, or is in another zone than it is given for.",
    fix: "Correct `subnets`.",
  },
  "security-group-missing": {
    severity: "blocker",
    harm: "stall",
    meaning: "A security group does not exist.",
    fix: "Correct `securityGroups`.",
  },
  "instance-profile-missing": {
    severity: "either",
    harm: "stall",
    meaning: "The instance profile does not exist. For a new pool it only warns.",
    fix: "Correct `instanceProfile`.",
  },
  "reference-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "Something that a check needs could not be read, such as a security group or the instance profile.",
    fix: "Allow the call that it names, as for [AWS](aws.md#permissions) or [EKS](eks.md#permissions).",
  },
  "capacity-reservation": {
    severity: "blocker",
    harm: "stall",
    meaning: "The capacity reservation is not active, or is for another zone or type.",
    fix: "Name one that fits.",
  },
  "capacity-reservation-full": {
    severity: "warning",
    harm: "stall",
    meaning: "The capacity reservation has no room for a surge node.",
    fix: "Enlarge it, or set `onNoCapacity: drain-first`.",
  },
  "template-missing": {
    severity: "blocker",
    harm: "stall",
    meaning: "The group's launch template is gone.",
    fix: "Give it one.",
  },
  "group-deleting": {
    severity: "blocker",
    harm: "stall",
    meaning: "The group is being deleted.",
    fix: "Wait until it is gone.",
  },
  "own-roller": {
    severity: "blocker",
    harm: "outage",
    meaning:
      "The group probably has a roller of its own, which terminates nodes undrained. It is known only by name, and comes from pulumi-eks or CloudFormation or has had instance refreshes.",
    fix: "[Add the transform](library.md#auto-scaling-groups) and pass the resource. If nothing else rolls it, ignore the code.",
  },
  "instance-refresh": {
    severity: "blocker",
    harm: "outage",
    meaning: "An instance refresh is under way, and terminates nodes undrained.",
    fix: "Wait for it, or cancel it.",
  },
  "managed-group": {
    severity: "blocker",
    harm: "outage",
    meaning: "EKS or another service owns the group.",
    fix: "Take over a managed node group with `noderoll:cloud: eks` and `adopt`.",
  },
  "warm-pool": {
    severity: "blocker",
    harm: "delay",
    meaning: "The instances of a warm pool would come back outdated.",
    fix: "Remove the warm pool.",
  },
  "weighted-capacity": {
    severity: "blocker",
    harm: "outage",
    meaning: "The group counts weights, CPUs or memory, so a surge of one would not be one node.",
    fix: "Remove weights and `desiredCapacityType`.",
  },
  "unsupported-override": {
    severity: "blocker",
    harm: "stall",
    meaning: "An override has its own image, or a template and no instance type.",
    fix: "Give it a type and a template.",
  },
  "process-suspended": {
    severity: "blocker",
    harm: "stall",
    meaning: "The group has `Launch`, `Terminate` or `AddToLoadBalancer` suspended.",
    fix: "Resume it.",
  },
  "moving-image": {
    severity: "blocker",
    harm: "advice",
    meaning: "With `resolve:ssm:`, nodes change while the template does not.",
    fix: "Put the AMI id in the template.",
  },
  "zone-rebalancing": {
    severity: "warning",
    harm: "advice",
    meaning: "AZRebalance terminates nodes undrained, so noderoll suspends it and leaves it suspended.",
    fix: "Add it to the group's `suspendedProcesses`.",
  },
  "no-scale-in-protection": {
    severity: "warning",
    harm: "outage",
    meaning: "Whatever lowers the group's size removes nodes undrained.",
    fix: "Set `protectFromScaleIn`. `pulumi up` then protects the older instances too. CloudFormation cannot delete a group while they are protected.",
  },
  "uneven-zones": {
    severity: "warning",
    harm: "advice",
    meaning: "The zone of a launch cannot be chosen, so a zone may end with fewer nodes.",
    fix: "Where pods have zonal volumes, set `maxSurge: 100%` or use one group for each zone.",
  },
  "self-replacing-group": {
    severity: "warning",
    harm: "advice",
    meaning: "`maxInstanceLifetime` or `capacityRebalance` replaces nodes undrained.",
    fix: "Remove them, or drain from a termination lifecycle hook.",
  },
  "late-deregistration": {
    severity: "warning",
    harm: "outage",
    meaning: "A node leaves its load balancer at termination, and not before its drain.",
    fix: "Use target groups and `EC2` health checks.",
  },
} as const satisfies CodeEntries;
