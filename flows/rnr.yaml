# "rnr" stands for any timer.
version: 1
about: A SEND with no receive posted draws an RNR NAK
needs: no-receive
fatal: false
steps:
  - send: { opcode: send-only, psn: 0, payload_bytes: 64 }
  - expect: { opcode: ack, psn: 0, syndrome: rnr }
  # The PSN was not used up.
  - wait: 1ms
  - send: { opcode: send-only, psn: 0, payload_bytes: 64 }
  - expect: { opcode: ack, psn: 0, syndrome: rnr }
