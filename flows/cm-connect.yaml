# After the REP, frames go to its QP, and PSNs count from its own.
version: 1
about: A connection is made, used and closed
needs: listener
fatal: false
steps:
  - send: { cm: REQ, cm.port: port }
  - expect: { cm: REP }
  - send: { cm: RTU }
  - send: { opcode: write-only, psn: 0 }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
  - send: { opcode: write-only, psn: 0 }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
  - send: { cm: DREQ }
  - expect: { cm: DREP }
