version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # Closing a socket or what was only read, and printing to a terminal, have no failure to act on.
      exclude-functions:
        - (io.Closer).Close
        - (net.Conn).Close
        - (*net.conn).Close
        - (*net.TCPListener).Close
        - (github.com/cordon-run/cordon/sandbox.Conn).Close
        - (*os.File).Close
        - (*os.Root).Close
        - golang.org/x/sys/unix.Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
