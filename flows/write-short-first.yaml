# As from a requester whose path MTU is the smaller.
version: 1
about: A First below the path MTU is an invalid request
needs: write
fatal: true
steps:
  - send: { opcode: write-first, psn: 0, payload_bytes: 128, reth.length: 2 * pmtu }
  - expect: { opcode: ack, psn: 0, syndrome: invalid-request }
  # A QP in error answers nothing, not even a duplicate.
  - send: { opcode: write-only, psn: -1 }
  - silence: 100ms
