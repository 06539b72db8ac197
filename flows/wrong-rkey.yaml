# The requester's completion has status 10, remote access error.
version: 1
about: A WRITE with another key draws a remote access NAK
needs: write
fatal: true
steps:
  - send: { opcode: write-only, psn: 0, payload_bytes: 64, rkey: rkey + 1 }
  - expect: { opcode: ack, psn: 0, syndrome: remote-access }
  # A QP in error answers nothing, not even a duplicate.
  - send: { opcode: write-only, psn: -1 }
  - silence: 100ms
