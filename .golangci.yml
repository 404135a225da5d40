version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - nolintlint
    - unconvert
  settings:
    errorlint:
      # An error is sometimes quoted on purpose, to keep it from being matched.
      errorf: false
      # Only a bare io.EOF means the end of input.
      comparison: false
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
