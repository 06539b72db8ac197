# Its PSN is in order, so the QP cannot take it for loss.
version: 1
about: A Middle that no First began is an invalid request
needs: empty-write
fatal: true
steps:
  - send: { opcode: write-middle, psn: 0 }
  - expect: { opcode: ack, psn: 0, syndrome: invalid-request }
  # A QP in error answers nothing, not even a duplicate.
  - send: { opcode: write-only, psn: -1 }
  - silence: 100ms
