# A QP takes frames only from the GID that it is connected to.
version: 1
about: A frame from another source GID is dropped in silence
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, ip.src: unused_gid }
  - silence: 100ms
  # The control. If the first had been executed, this would draw an ACK and no NAK.
  - send: { opcode: write-only, psn: 1 }
  - expect: { opcode: ack, psn: 0, syndrome: sequence }
