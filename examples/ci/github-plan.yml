# Save as .github/workflows/prose-plan.yml. It uses the repository variables of prose.yml, and is skipped without them.
# Its summary lists the pages that a pull request concerns. It has no key, cannot write, and runs no contract's code.
name: prose plan

on: pull_request

permissions:
  contents: read

concurrency:
  group: prose-plan-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    if: vars.GIT_PROSE_URL != '' || vars.GIT_PROSE_SOURCE != ''
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      SOURCE: ${{ vars.GIT_PROSE_SOURCE }}
      URL: ${{ vars.GIT_PROSE_URL }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0 # back to where the branch began
          persist-credentials: false

      - name: Download git-prose
        if: env.URL != ''
        env:
          SHA256: ${{ vars.GIT_PROSE_SHA256 }}
        run: |
          curl -fsSL --retry 3 --create-dirs -o "$RUNNER_TEMP/bin/git-prose" "$URL"
          echo "$SHA256  $RUNNER_TEMP/bin/git-prose" | sha256sum -c
          chmod +x "$RUNNER_TEMP/bin/git-prose"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"

      - name: Find the version to compile
        if: env.URL == ''
        id: source
        shell: bash
        run: |
          rev=$(git ls-remote --exit-code "${SOURCE:?set the variable GIT_PROSE_URL or GIT_PROSE_SOURCE}" HEAD | head -1 | cut -f1)
          echo "rev=$rev" >>"$GITHUB_OUTPUT"

      # Saved at once, since a cache is otherwise kept only by a job that succeeds.
      - uses: actions/cache/restore@v6
        id: cache
        if: env.URL == ''
        with:
          path: ~/.cargo/bin/git-prose
          key: git-prose-${{ runner.os }}-${{ steps.source.outputs.rev }}
      - name: Install git-prose
        if: env.URL == '' && steps.cache.outputs.cache-hit != 'true'
        env:
          REV: ${{ steps.source.outputs.rev }}
        run: cargo install --locked --git "$SOURCE" --rev "$REV" git-prose
      - uses: actions/cache/save@v6
        if: env.URL == '' && steps.cache.outputs.cache-hit != 'true'
        with:
          path: ~/.cargo/bin/git-prose
          key: ${{ steps.cache.outputs.cache-primary-key }}

      - name: Plan
        run: git prose plan --base "origin/$GITHUB_BASE_REF" --markdown >>"$GITHUB_STEP_SUMMARY"
