# Switches set the mark, so the ICRC does not cover it.
version: 1
about: A request with a CE mark is executed all the same
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, ecn: ce }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
