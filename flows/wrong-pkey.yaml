# RoCE has only the default P_Key, 0xffff.
version: 1
about: A frame with another P_Key is dropped in silence
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, pkey: 0x1234 }
  - silence: 100ms
  # The control. If the first had been executed, this would draw an ACK and no NAK.
  - send: { opcode: write-only, psn: 1 }
  - expect: { opcode: ack, psn: 0, syndrome: sequence }
