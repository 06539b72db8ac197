# A NIC that is set to selective repeat answers differently.
version: 1
about: After a lost packet, all from there on are sent again
needs: write
fatal: false
steps:
  - send: { opcode: write-first, psn: 0, reth.length: 3 * pmtu + 8 }
  # PSN 1 is lost.
  - send: { opcode: write-middle, psn: 2 }
  - send: { opcode: write-last, psn: 3, payload_bytes: 8 }
  - expect: { opcode: ack, psn: 1, syndrome: sequence }
  # The QP has kept nothing of what came behind the gap.
  - send: { opcode: write-middle, psn: 1, ackreq: 1 }
  - expect: { opcode: ack, psn: 1, syndrome: ack }
  - send: { opcode: write-middle, psn: 2 }
  - send: { opcode: write-last, psn: 3, payload_bytes: 8 }
  - expect: { opcode: ack, psn: 3, syndrome: ack }
