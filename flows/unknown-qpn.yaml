# There is no NAK for it, and no ICMP error.
version: 1
about: A frame for a QP that does not exist draws no answer
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, dqpn: unused_qpn }
  - silence: 100ms
  # The control. If the first had been executed, this would draw an ACK and no NAK.
  - send: { opcode: write-only, psn: 1 }
  - expect: { opcode: ack, psn: 0, syndrome: sequence }
