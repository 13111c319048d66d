version: "2"

run:
  build-tags: [real, bench, manpages]
  tests: true
  timeout: 15m
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nilerr
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      locale: UK
      # Names from other programs and protocols keep their own spelling.
      ignore-rules:
        - authorization
        - authorized
        - catalog
        - color
        - flavor
        - flavors
        - unauthorized
  exclusions:
    presets:
      # Unchecked Close, Flush, os.Remove and fmt.Fprint.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
