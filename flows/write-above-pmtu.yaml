# As from a requester whose path MTU is the larger.
version: 1
about: A packet above the path MTU is an invalid request
needs: write
fatal: true
steps:
  - send: { opcode: write-only, psn: 0, payload_bytes: pmtu + 4 }
  - expect: { opcode: ack, psn: 0, syndrome: invalid-request }
  # A QP in error answers nothing, not even a duplicate.
  - send: { opcode: write-only, psn: -1 }
  - silence: 100ms
