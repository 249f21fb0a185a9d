# Add to .gitlab-ci.yml, and create a pipeline schedule in UTC for each of these lines, as `git prose cron --ci` prints them:
#   38 4 * * *
# Set these CI/CD variables:
#   GIT_PROSE_URL, GIT_PROSE_SHA256   the address of a release's Linux binary, and its hash
#   GIT_PROSE_SOURCE   or else the git URL that you got git-prose from, to compile it
#   PROSE_PUSH_TOKEN   a project access token with the Developer role and the scopes api and write_repository; masked.
#                      On GitLab.com those need a paid plan. A personal access token with the same scopes works too.
#   OPENPROSE_AGENT, OPENPROSE_DEFAULT_MODEL   such as anthropic or openai, with ANTHROPIC_API_KEY or OPENAI_API_KEY masked
#   OPENPROSE_NOTIFY   if you want to be told what a watch finds, a command that reads a message on standard input
# To commit straight to the default branch, drop `--to prose --propose`, and let the token push there.
prose:
  image: rust:1.95-trixie
  variables:
    OPENPROSE_MAX_RENDERS: "1000" # the next run may be a day away, and the cap of 2M tokens a day still holds
  resource_group: prose
  interruptible: false
  timeout: 1h
  rules:
    - if: $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: never
    # A state commit needs no pass of its own.
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_MESSAGE =~ /Prose-Pass/
      when: never
    - when: on_success
  cache:
    key: git-prose
    paths: [.git-prose/]
    when: always
  script:
    - if [ -n "$GIT_PROSE_URL" ]; then curl -fsSL --retry 3 --create-dirs -o .git-prose/bin/git-prose "$GIT_PROSE_URL"; fi
    - if [ -n "$GIT_PROSE_URL" ]; then echo "$GIT_PROSE_SHA256  .git-prose/bin/git-prose" | sha256sum -c || exit 1; chmod +x .git-prose/bin/git-prose; fi
    - if [ -z "$GIT_PROSE_URL" ]; then cargo install --locked --root .git-prose --git "${GIT_PROSE_SOURCE:?}" git-prose; fi
    - export PATH="$PWD/.git-prose/bin:$PATH"
    - command -v glab || { apt-get update -qq && apt-get install -y -qq glab; }
    - export OPENPROSE_FORGE=gitlab GITLAB_TOKEN="$PROSE_PUSH_TOKEN"
    # The runner rewrites the plain URL to one with the job token, which cannot push. One with a user name is left alone.
    - git remote set-url origin "${CI_PROJECT_URL%%://*}://git-prose@${CI_PROJECT_URL#*://}.git"
    # The empty value drops the runner's credential helpers. Ours keeps the token out of URLs, and so out of messages.
    - export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0= GIT_CONFIG_KEY_1=credential.helper
    - export GIT_CONFIG_VALUE_1='!f() { echo username=git-prose; echo "password=$PROSE_PUSH_TOKEN"; }; f'
    # GitLab checks out a detached HEAD, and state needs a branch with an upstream.
    - git checkout -B "$CI_DEFAULT_BRANCH"
    - git config "branch.$CI_DEFAULT_BRANCH.remote" origin
    - git config "branch.$CI_DEFAULT_BRANCH.merge" "refs/heads/$CI_DEFAULT_BRANCH"
    - git config prose.author "git-prose <git-prose@noreply.invalid>"
    # Exit 3 means that work was left to a later run. That is a failure only if the agent or its key is missing.
    - git prose reconcile --sync --to prose --propose || ([ $? -eq 3 ] && git prose preflight)

# Its log lists the pages that a merge request concerns. It needs no key or token, and runs no contract's code.
prose-plan:
  image: rust:1.95-trixie
  variables:
    GIT_DEPTH: "0" # back to where the branch began
  interruptible: true
  allow_failure: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  cache:
    key: git-prose-plan
    paths: [.git-prose/]
  script:
    - if [ -n "$GIT_PROSE_URL" ]; then curl -fsSL --retry 3 --create-dirs -o .git-prose/bin/git-prose "$GIT_PROSE_URL"; fi
    - if [ -n "$GIT_PROSE_URL" ]; then echo "$GIT_PROSE_SHA256  .git-prose/bin/git-prose" | sha256sum -c || exit 1; chmod +x .git-prose/bin/git-prose; fi
    - if [ -z "$GIT_PROSE_URL" ]; then cargo install --locked --root .git-prose --git "${GIT_PROSE_SOURCE:?}" git-prose; fi
    - export PATH="$PWD/.git-prose/bin:$PATH"
    - git fetch -q origin "${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}"
    - git prose plan --base FETCH_HEAD
