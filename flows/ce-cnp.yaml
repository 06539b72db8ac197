# DCQCN depends on it. The CNP may come before the ACK or after it.
version: 1
about: A CE mark draws a CNP
needs: empty-write
fatal: false
steps:
  - send: { opcode: write-only, psn: 0, ecn: ce }
  - expect: { opcode: ack, psn: 0, syndrome: ack }
  - expect: { opcode: cnp, becn: 1 }
    feature: CNPs, as Soft-RoCE does; on a NIC, enable ECN for this priority
