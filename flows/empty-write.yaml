# It touches no memory, which makes it a safe probe for any QP that allows WRITEs.
version: 1
about: A WRITE of no bytes needs no key
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, rkey: 0, addr: 0 }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
