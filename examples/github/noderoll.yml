# Copy to .github/workflows/, once for each stack. docs/plans.md lists what it needs.
name: noderoll

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      round:
        description: How many jobs this rollout has had, counting this one
        type: number
        default: 1

permissions: {}

defaults:
  run:
    shell: bash

env:
  # Also named in the two concurrency groups and the environment below, where `env` cannot be read.
  STACK: prod
  # With "true", `pulumi up` stops at any pool or revision that the merged pull request's plan did not show.
  REQUIRE_REVIEWED_PLAN: "false"
  MOST_ROUNDS: 20
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  AWS_REGION: ${{ vars.AWS_REGION }}

jobs:
  plan:
    # A fork gets no OIDC token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # Not the rollout's group: GitHub keeps one job waiting in a group, so a plan would displace a waiting merge.
    concurrency:
      group: noderoll-plan-prod-${{ github.event.pull_request.number }}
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
      - run: aws eks update-kubeconfig --name "$CLUSTER" --alias "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - name: Plan
        run: |
          status=0
          npx --no noderoll plan --stack "$STACK" --format json > plan.json || status=$?
          if [ "$status" -ne 1 ]; then
            npx --no noderoll plan --from plan.json --format markdown > plan.md || [ $? -eq 2 ]
            cat plan.md >> "$GITHUB_STEP_SUMMARY"
          fi
          exit "$status"
      - name: Keep one comment up to date
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          export MARKER="<!-- noderoll plan $STACK -->"
          {
            echo "$MARKER"
            if [ -s plan.md ]; then cat plan.md; else echo "## No plan for $STACK: the job failed"; fi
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
      - uses: actions/upload-artifact@v4
        with:
          name: noderoll-plan-${{ env.STACK }}-${{ github.event.pull_request.head.sha }}
          path: plan.json
          overwrite: true

  up:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: prod
    timeout-minutes: 180
    concurrency:
      group: noderoll-up-prod
      cancel-in-progress: false
    permissions:
      actions: write
      contents: read
      id-token: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: pulumi/actions@v7
      - run: npm ci && npm run build --if-present
      - name: Fetch the reviewed plan
        if: env.REQUIRE_REVIEWED_PLAN == 'true'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          repo="repos/$GITHUB_REPOSITORY"
          head=$(gh api "$repo/commits/$GITHUB_SHA/pulls" --jq 'map(select(.merged_at))[0].head.sha // empty')
          name="noderoll-plan-$STACK-$head"
          run=$(gh api "$repo/actions/artifacts?name=$name" \
            --jq '.artifacts | map(select(.workflow_run | .head_repository_id == .repository_id))[0].workflow_run.id // empty')
          if [ -z "$head" ] || [ -z "$run" ]; then
            echo "::error::$GITHUB_SHA did not come from a pull request with a plan"
            exit 1
          fi
          gh run download "$run" --repo "$GITHUB_REPOSITORY" --name "$name" --dir "$RUNNER_TEMP/reviewed"
          echo "NODEROLL_REVIEWED_PLAN=$RUNNER_TEMP/reviewed/plan.json" >> "$GITHUB_ENV"
      - name: Sign in
        uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.ROLLOUT_ROLE_ARN }}
          role-duration-seconds: 10800
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER" --alias "$CLUSTER"
        env:
          CLUSTER: ${{ vars.EKS_CLUSTER }}
      - name: Roll
        id: roll
        # Set `rollout.maxDuration` in the stack well below this: 2h, say. The job and its credentials last longer.
        timeout-minutes: 165
        run: |
          echo "$$ $(date +%s)" > "$RUNNER_TEMP/pulumi-run"
          exec pulumi up --stack "$STACK" --yes --non-interactive
      # Not `pulumi cancel`, which deletes every lock of the stack, also that of a run which is still going.
      - name: Release this job's lock
        if: always() && (steps.roll.outcome == 'cancelled' || steps.roll.outcome == 'failure')
        run: |
          read -r pid since < "$RUNNER_TEMP/pulumi-run"
          if kill -0 "$pid" 2> /dev/null; then
            echo "::error::pulumi is still running, so its lock stays; run 'pulumi cancel' once this job has ended"
            exit 1
          fi
          backend=${PULUMI_BACKEND_URL%%\?*}
          locks=${backend%/}/.pulumi/locks
          mkdir -p "$RUNNER_TEMP/locks" && cd "$RUNNER_TEMP/locks"
          aws s3 cp "$locks/" . --recursive --exclude '*' --include "*${STACK##*/}/*.json" --only-show-errors
          find . -name '*.json' | while read -r lock; do
            # Runners may share a host name, so the process and the time must match too.
            if node -e 'const [file, pid, since] = process.argv.slice(1);
              const lock = JSON.parse(fs.readFileSync(file));
              const isOurs = lock.pid === +pid && lock.hostname === os.hostname();
              process.exit(isOurs && Date.parse(lock.timestamp) >= since * 1000 ? 0 : 1)' "$lock" "$pid" "$since"
            then aws s3 rm "$locks/${lock#./}"; fi
          done
      - name: Continue an incomplete rollout in a new job
        env:
          GH_TOKEN: ${{ github.token }}
          ROUND: ${{ inputs.round || 1 }}
        run: |
          outputs=$(pulumi stack output --stack "$STACK" --json)
          if ! grep -Eq '"outcome": *"incomplete"' <<< "$outputs"; then exit 0; fi
          if [ "$ROUND" -ge "$MOST_ROUNDS" ]; then
            echo "::error::the rollout is still incomplete after $ROUND jobs; run this workflow to carry on"
            exit 1
          fi
          workflow=$(basename "${GITHUB_WORKFLOW_REF%@*}")
          gh workflow run "$workflow" --repo "$GITHUB_REPOSITORY" --ref main --field "round=$((ROUND + 1))"
      - name: Write the report
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: npx --no noderoll report --stack "$STACK" --output report.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: noderoll-report-${{ env.STACK }}
          path: report.html
          if-no-files-found: ignore
          overwrite: true
