# Copy to .github/workflows/, once for the project. The "Fleets" page of the docs lists what it needs.
name: noderoll fleet

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
  schedule:
    # A ring goes on at the first run after its bake has ended.
    - cron: "17 * * * *"
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

env:
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  AWS_REGION: ${{ vars.AWS_REGION }}
  CLUSTERS: ${{ vars.EKS_CLUSTERS }}

jobs:
  plan:
    # A fork gets no OIDC token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency:
      group: noderoll-fleet-plan-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: pulumi/actions@v7
      - run: npm ci && npm run build --if-present
      - name: Sign in, read-only
        uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Write the kubeconfig
        run: |
          # A cluster that is missing fails only its own stack.
          for name in $CLUSTERS; do aws eks update-kubeconfig --name "$name" --alias "$name" || true; done
      - name: Plan
        run: npx --no noderoll fleet plan --format markdown | tee plan.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep one comment up to date
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          export MARKER="<!-- noderoll fleet plan -->"
          {
            echo "$MARKER"
            if [ -s plan.md ]; then cat plan.md; else echo "## No plan for the fleet: the job failed"; fi
            echo
            echo "<sub>For $COMMIT, by [this run]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID).</sub>"
          } > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id'
          id=$(gh api "$issues/$NUMBER/comments" --paginate --jq "$ours" | sed -n 1p)
          if [ -n "$id" ]; then
            gh api --method PATCH "$issues/comments/$id" --field body=@comment.md --silent
          else
            gh api --method POST "$issues/$NUMBER/comments" --field body=@comment.md --silent
          fi

  up:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: fleet
    # Set `rollout.maxDuration` so that the stacks of all rings fit in this. The next run carries on.
    timeout-minutes: 350
    # One job runs and one waits. A later one displaces the one that waits, and does its work too.
    concurrency:
      group: noderoll-fleet-up
      cancel-in-progress: false
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          # Not the event's commit: a job that has waited, or is run again, must not deploy older files.
          ref: main
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: pulumi/actions@v7
      - run: npm ci && npm run build --if-present
      - name: Sign in
        uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.ROLLOUT_ROLE_ARN }}
          role-duration-seconds: 21600
          aws-region: ${{ vars.AWS_REGION }}
      - name: Write the kubeconfig
        run: |
          for name in $CLUSTERS; do aws eks update-kubeconfig --name "$name" --alias "$name" || true; done
      - name: Roll
        # With `exec`, the signals of a cancelled job reach noderoll, and each `pulumi` releases its lock.
        run: exec node_modules/.bin/noderoll fleet up --wait 15m --json > up.json
      # `fleet up` exits 0 for a held pool, as `pulumi up` does. The job stays red until somebody has dealt with it.
      - name: Sum up, and fail while a failure holds a pool
        if: ${{ !cancelled() }}
        run: |
          # It is empty after an error that came before any stack, such as a cycle.
          if [ ! -s up.json ]; then exit 0; fi
          node -e 'const { stacks } = JSON.parse(fs.readFileSync("up.json"));
            for (const { stack, result, reason = "" } of stacks)
              console.log(" ", " ", stack, result, reason.replace(/\s+/g, " "));
            process.exitCode = Number(stacks.some(({ pools }) => pools.some(({ failed }) => failed)))' |
            tee -a "$GITHUB_STEP_SUMMARY"
