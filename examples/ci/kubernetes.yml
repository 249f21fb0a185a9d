# Needs a secret named `prose`, with the keys GIT_PROSE_SOURCE (the git URL that git-prose is to be installed
# from), REPOSITORY (the HTTPS URL of yours) and PUSH_TOKEN.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: prose
spec:
  schedule: "*/15 * * * *" # `git prose cron` says what suits your clocks
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Each pod makes a clone of its own, and claims renders through the git server.
      parallelism: 4
      completions: 4
      # A pod whose node fails exits 1. That must neither be retried nor end the others.
      completionMode: Indexed
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: 3600
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
          volumes:
            - name: work
              emptyDir: {}
          containers:
            - name: prose
              # An image that already has git-prose, and the tools of your renders, skips the build below.
              image: rust:1.95
              workingDir: /work
              volumeMounts:
                - name: work
                  mountPath: /work
              envFrom:
                - secretRef:
                    name: prose
              env:
                - name: HOME
                  value: /work
                - name: OPENPROSE_AUTHOR
                  value: git-prose <git-prose@noreply.invalid>
                - name: CARGO_HOME
                  value: /work/.cargo
              command: [sh, -ec]
              args:
                - |
                  export PATH="$PATH:$CARGO_HOME/bin"
                  command -v git-prose || cargo install --locked --git "$GIT_PROSE_SOURCE" git-prose
                  git config --global credential.helper '!f() { echo username=git-prose; echo "password=$PUSH_TOKEN"; }; f'
                  git clone --depth 1 "$REPOSITORY" repository
                  cd repository
                  # Exit 3 means that work was left to another pod, or to a later run. That is a failure only if the agent or its key is missing.
                  git prose reconcile --sync --claim || ([ $? -eq 3 ] && git prose preflight)
