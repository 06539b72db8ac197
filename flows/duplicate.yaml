# The ACK names the last PSN that was completed, and not that of the duplicate.
version: 1
about: A duplicate draws the ACK of the latest request
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, ackreq: 0 }
    repeat: 2
  - send: { opcode: write-only, psn: 2 }
  - expect: { opcode: ack, psn: 2, syndrome: ack }
  - send: { opcode: write-only, psn: 0 }
  - expect: { opcode: ack, psn: 2, syndrome: ack }
  # It is not executed, so neither its length nor its key is checked.
  - send: { opcode: write-only, psn: 1, payload_bytes: pmtu + 4, rkey: 0 }
  - expect: { opcode: ack, psn: 2, syndrome: ack }
