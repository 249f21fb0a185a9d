# Save as .github/workflows/prose.yml, and set these repository variables:
#   GIT_PROSE_URL, GIT_PROSE_SHA256   the address of a release's Linux binary, and its hash
#   GIT_PROSE_SOURCE                  or else the git URL that you got git-prose from, to compile it
#   PROSE_AGENT, PROSE_MODEL          anthropic or openai; and a model, if not its default
# Set its key as the secret ANTHROPIC_API_KEY or OPENAI_API_KEY.
# To be told what a watch finds, set the secret PROSE_NOTIFY to a command that reads a message on standard input.
# Under Settings, Actions, General, allow GitHub Actions to create pull requests.
# To commit straight to the branch instead, drop `--to prose --propose`.
name: prose

on:
  # Each run is billed at least a minute. When a job's clock changes, `git prose cron --ci` prints these lines anew.
  schedule:
    - cron: "38 4 * * *"
  push:
    branches: [main, master] # a push made with the job's own token starts no further run
  workflow_dispatch:

permissions:
  contents: write # state commits, and claims under refs/prose/
  pull-requests: write
  issues: read # to see whether a person or a bot closed the pull request

# One run at a time. Cancelling one would throw away renders that are being paid for.
concurrency:
  group: prose
  cancel-in-progress: false

jobs:
  reconcile:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      SOURCE: ${{ vars.GIT_PROSE_SOURCE }}
      URL: ${{ vars.GIT_PROSE_URL }}
      OPENPROSE_AUTHOR: git-prose <git-prose@noreply.invalid>
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref_name }}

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

      # Exit 3 means that work was left to a later run. That is a failure only if the agent or its key is missing.
      - name: Reconcile
        env:
          GH_TOKEN: ${{ github.token }} # a pull request opened with this token starts no other workflow
          OPENPROSE_AGENT: ${{ vars.PROSE_AGENT }}
          OPENPROSE_DEFAULT_MODEL: ${{ vars.PROSE_MODEL }}
          OPENPROSE_NOTIFY: ${{ secrets.PROSE_NOTIFY }}
          OPENPROSE_MAX_RENDERS: 1000 # the next run may be a day away, and the cap of 2M tokens a day still holds
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: git prose reconcile --sync --to prose --propose || ([ $? -eq 3 ] && git prose preflight)
