# The QP's access flags are checked before the key.
version: 1
about: A READ that the QP does not allow is an invalid request
needs: no-read
fatal: true
steps:
  - send: { opcode: read-request, psn: 0, reth.length: 64 }
  - expect: { opcode: ack, psn: 0, syndrome: invalid-request }
  # A QP in error answers nothing, not even a duplicate.
  - send: { opcode: write-only, psn: -1 }
  - silence: 100ms
