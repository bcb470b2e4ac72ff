# Copy to .github/workflows/, beside noderoll-fleet.yml. The "Fleets" page of the docs lists what it needs.
name: noderoll bump

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

concurrency:
  group: noderoll-bump

env:
  BRANCH: noderoll/bump
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  AWS_REGION: ${{ vars.AWS_REGION }}
  CLUSTERS: ${{ vars.EKS_CLUSTERS }}

jobs:
  bump:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write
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
          for name in $CLUSTERS; do aws eks update-kubeconfig --name "$name" --alias "$name" || true; done
      # A stack with an error stays as it was and fails the job. The others still get their pull request.
      - name: Bump
        id: bump
        run: npx --no noderoll bump --all --format markdown > "$RUNNER_TEMP/body.md"
      # What is pushed or opened with GITHUB_TOKEN starts no workflow, so the pull request would get no plan.
      - uses: actions/create-github-app-token@v2
        id: app
        if: ${{ !cancelled() && steps.bump.outcome != 'skipped' }}
        with:
          app-id: ${{ vars.BUMP_APP_ID }}
          private-key: ${{ secrets.BUMP_APP_PRIVATE_KEY }}
          permission-contents: write
          permission-pull-requests: write
      - name: Open or update the pull request
        if: ${{ !cancelled() && steps.app.outcome == 'success' }}
        env:
          OUTCOME: ${{ steps.bump.outcome }}
          GH_TOKEN: ${{ steps.app.outputs.token }}
          AUTHOR: ${{ steps.app.outputs.app-slug }}[bot]
        run: |
          # A bump that failed before its report, or with nothing to propose, leaves an open pull request alone.
          if [ "$OUTCOME" != success ] && { [ ! -s "$RUNNER_TEMP/body.md" ] || git diff --quiet; }; then exit 0; fi
          # A fork's branch may have the same name.
          number=$(gh pr list --head "$BRANCH" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if git diff --quiet; then
            if [ -n "$number" ]; then gh pr close "$number" --delete-branch --comment "Nothing is left to bump."; fi
            exit 0
          fi
          title="Bump the node images"
          git -c user.name="$AUTHOR" -c user.email="$AUTHOR@users.noreply.github.com" commit --all --message "$title"
          gh auth setup-git
          git push --force origin "HEAD:refs/heads/$BRANCH"
          if [ -n "$number" ]; then
            gh pr edit "$number" --body-file "$RUNNER_TEMP/body.md"
          else
            gh pr create --head "$BRANCH" --base main --title "$title" --body-file "$RUNNER_TEMP/body.md"
          fi
