# A peer without the check hides a mismatch of path MTUs until the first long WRITE.
version: 1
about: A SEND that is cut at another path MTU is an invalid request
needs: send
fatal: true
steps:
  - send: { opcode: send-first, psn: 0, payload_bytes: 128 }
  - send: { opcode: send-last, psn: 1, payload_bytes: 4 }
  - expect: { opcode: ack, psn: 0, syndrome: invalid-request }
    feature: a check of each SEND packet's length, as Soft-RoCE 6.1 does
  # A QP in error answers nothing, not even a duplicate.
  - send: { opcode: write-only, psn: -1 }
  - silence: 100ms
