config:
  noderoll:cloud: sandbox
  # After the first `pulumi up`, change these to 1.34.3 and node-2026-12, and run it again.
  noderoll:version:
    kubelet: 1.33.4
    image: node-2026-06
  noderoll:rollout:
    # A Deployment's pod leaves only once its replacement is available.
    podMoves: handover
  noderoll:pools:
    - name: workers
      size: 2
      zones: [a, b]
