version: "2"

run:
  timeout: 10m
  tests: true
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - wastedassign

  exclusions:
    presets:
      # Unchecked errors from Close, Flush, os.Remove and printing.
      - std-error-handling

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-return
        - name: receiver-naming
        - name: unexported-return
        - name: unreachable-code
        - name: waitgroup-by-value

    # Imports run cmd -> server -> coordinator -> pkg, and never back.
    # The patterns meet absolute paths, so each is anchored at this file's
    # folder: a clone that lies under some other "pkg" or "cmd" lints the same.
    depguard:
      rules:
        pkg:
          files:
            - "${config-path}/pkg/**"
            - "!$test"
          deny:
            - pkg: github.com/firn-id/firn/coordinator
              desc: pkg is the lowest layer; declare an interface here instead
            - pkg: github.com/firn-id/firn/server
              desc: pkg is the lowest layer; declare an interface here instead

        coordinator:
          files:
            - "${config-path}/coordinator/**"
          deny:
            - pkg: github.com/firn-id/firn/server
              desc: the coordinator must be usable with no HTTP server

        cmd:
          files:
            - "!${config-path}/cmd/**"
          deny:
            - pkg: github.com/firn-id/firn/cmd
              desc: cmd is wiring only; move what is shared to a lower layer

        stores:
          files:
            - "!${config-path}/cmd/**"
            - "!${config-path}/coordinator/cluster/**"
            - "!${config-path}/coordinator/storetest/**"
            - "!$test"
          deny:
            - pkg: github.com/firn-id/firn/coordinator/zkstore$
              desc: only cmd, cluster, storetest and tests choose a store; take a coordinator.Store
            - pkg: github.com/firn-id/firn/coordinator/sqlstore$
              desc: only cmd, cluster, storetest and tests choose a store; take a coordinator.Store
            - pkg: github.com/firn-id/firn/coordinator/redisstore$
              desc: only cmd, cluster, storetest and tests choose a store; take a coordinator.Store

        snowflake:
          list-mode: strict
          files:
            - "${config-path}/pkg/snowflake/**"
            - "!$test"
          allow:
            - $gostd
