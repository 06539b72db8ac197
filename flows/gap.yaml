# The NAK names the PSN that the QP expects. If it is lost, only a timeout helps.
version: 1
about: A PSN ahead draws one sequence NAK, and no second
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 5 }
  - expect: { opcode: ack, psn: 0, syndrome: sequence }
  - send: { opcode: write-only, psn: 6 }
  - silence: 100ms
  - send: { opcode: write-only, psn: 0 }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
