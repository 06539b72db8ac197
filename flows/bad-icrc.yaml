# To the requester, this looks like loss.
version: 1
about: A frame with a bad ICRC is dropped in silence
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, icrc: bad }
  - silence: 100ms
  # The control. If the first had been executed, this would draw an ACK and no NAK.
  - send: { opcode: write-only, psn: 1 }
  - expect: { opcode: ack, psn: 0, syndrome: sequence }
