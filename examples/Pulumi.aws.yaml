config:
  aws:region: eu-west-1
  noderoll:cloud: aws
  noderoll:cluster:
    context: my-cluster
  noderoll:version:
    # aws ssm get-parameter --query Parameter.Value \
    #   --name /aws/service/eks/optimized-ami/1.36/amazon-linux-2023/x86_64/standard/recommended/image_id
    image: ami-0123456789abcdef0
    # The image's own, after "k8s:" in: aws ec2 describe-images --image-ids IMAGE --query 'Images[].Description'
    kubelet: 1.36.4
    # The tag in: kubectl get daemonset kube-proxy --namespace kube-system --output wide
    kubeProxy: 1.36.0
  noderoll:rollout:
    # A Deployment's pod leaves only once its replacement is available.
    podMoves: handover
    # Ends a run in good order before a CI job's time limit. The next run carries on.
    maxDuration: 2h
  noderoll:aws:
    clusterName: my-cluster
    instanceProfile: my-cluster-nodes
    securityGroups: [sg-0123456789abcdef0]
    subnets:
      eu-west-1a: subnet-0123456789abcdef0
      eu-west-1b: subnet-0123456789abcdef1
    bootstrap:
      type: nodeadm
  noderoll:pools:
    - name: workers
      size: 4
      zones: [eu-west-1a, eu-west-1b]
      instanceTypes: [m7i.large]
      rollout:
        maxSurge: 25%
    - name: batch
      minSize: 0
      maxSize: 20
      zones: [eu-west-1a]
      instanceTypes: [m7i.xlarge, m6i.xlarge, m7a.xlarge]
      spot: true
      taints: [batch=true:NoSchedule]
