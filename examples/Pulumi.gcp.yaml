config:
  gcp:project: my-project
  noderoll:cloud: gcp
  noderoll:cluster:
    context: my-cluster
  noderoll:version:
    kubelet: 1.36.3
    runtime: containerd://2.3.4
    # gcloud compute images describe-from-family debian-12 --project debian-cloud --format 'value(selfLink)'
    image: projects/debian-cloud/global/images/debian-12-bookworm-v20261109
  noderoll:gcp:
    machineType: n2-standard-4
    serviceAccount: nodes@my-project.iam.gserviceaccount.com
    subnetwork: nodes
    networkTags: [kubernetes-node]
    bootstrap:
      # The first two are in the output of: kubeadm token create --print-join-command
      kubeadm:
        endpoint: 10.0.0.2:6443
        caCertHash: sha256:0000000000000000000000000000000000000000000000000000000000000000
        tokenSecret: kubeadm-join-token
  noderoll:rollout:
    # A Deployment's pod leaves only once its replacement is available.
    podMoves: handover
    # Ends a run in good order before a CI job's time limit. The next run carries on.
    maxDuration: 2h
  noderoll:pools:
    - name: workers
      size: 4
      zones: [europe-west1-b, europe-west1-c]
      rollout:
        maxSurge: 25%
    - name: batch
      minSize: 0
      maxSize: 20
      zones: [europe-west1-b]
      spot: true
      taints: [batch=true:NoSchedule]
