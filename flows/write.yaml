# The plainest exchange, and a good one to copy.
version: 1
about: A WRITE in order is acknowledged
needs: write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, payload_bytes: 64 }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
  # Only the last packet of a longer one asks for an ACK.
  - send: { opcode: write-first, psn: 1, reth.length: 2 * pmtu + 5 }
  - send: { opcode: write-middle, psn: 2 }
  - send: { opcode: write-last, psn: 3, payload_bytes: 5 }
  - expect: { opcode: ack, psn: 3, syndrome: ack }
