# It uses up two receives. The payload of 33 bytes has a pad, which the ICRC must cover.
version: 1
about: A SEND in order is acknowledged
needs: send
fatal: false
steps:
  - send: { opcode: send-only, psn: 0, payload_bytes: 64 }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
  - send: { opcode: send-first, psn: 1 }
  - send: { opcode: send-last-imm, psn: 2, payload_bytes: 33, immdt.data: 7 }
  - expect: { opcode: ack, psn: 2, syndrome: ack }
