rdmapkt-run(1)

# NAME

@NAME@

# SYNOPSIS

@SYNOPSIS@

# DESCRIPTION

A flow is a YAML file of steps: send a frame, expect an answer, expect silence, or wait. FLOW is a
path, or the name of a shipped flow. A mismatch gives the file, line and field, and what was wanted
and got. After a flow that puts its QP in error, it connects again.

```
version: 1
needs: empty-write
steps:
  - send: { opcode: write-only, psn: 5 }
  - expect: { opcode: ack, psn: 0, syndrome: sequence }
```

# OPTIONS

@OPTIONS@

# EXIT STATUS

@STATUS@

# EXAMPLES

@EXAMPLES@

# SEE ALSO

*rdmapkt*(1), *rdmapkt-send*(1), *rdmapkt-serve*(1), and _flows.md_ in the manual.
