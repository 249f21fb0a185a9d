# Add to .gitlab-ci.yml, create a pipeline schedule, and set two CI/CD variables:
#   GIT_PROSE_SOURCE   the git URL that git-prose is to be installed from
#   PROSE_PUSH_TOKEN   a project access token with write_repository that may push to the default branch; masked
prose:
  image: rust:1.95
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
    - cargo install --locked --root .git-prose --git "${GIT_PROSE_SOURCE:?}" git-prose
    - export PATH="$PWD/.git-prose/bin:$PATH"
    # A helper keeps the token out of URLs, and so out of messages.
    - git remote set-url origin "$CI_PROJECT_URL.git"
    - git config credential.helper '!f() { echo username=git-prose; echo "password=$PROSE_PUSH_TOKEN"; }; f'
    # GitLab checks out a detached HEAD, and state needs a branch with an upstream.
    - git checkout -B "$CI_DEFAULT_BRANCH"
    - git config "branch.$CI_DEFAULT_BRANCH.remote" origin
    - git config "branch.$CI_DEFAULT_BRANCH.merge" "refs/heads/$CI_DEFAULT_BRANCH"
    # Exit 3 means that work was left to another runner, or to a later run.
    - git prose reconcile --sync --claim || [ $? -eq 3 ]
