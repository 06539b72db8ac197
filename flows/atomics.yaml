# "original" is what the first atomic found in the memory.
version: 1
about: Fetch-and-add and compare-and-swap, and a duplicate of one
needs: atomic
fatal: false
steps:
  - send: { opcode: fetch-add, psn: 0, swap_add: 5 }
  - expect: { opcode: atomic-ack, psn: 0 }
  # A duplicate gets the same answer, and does not add again.
  - send: { opcode: fetch-add, psn: 0, swap_add: 5 }
  - expect: { opcode: atomic-ack, psn: 0, atomic.original: original }
  - send: { opcode: compare-swap, psn: 1, compare: original + 4, swap_add: 1 }
  - expect: { opcode: atomic-ack, psn: 1, atomic.original: original + 5 }
  - send: { opcode: compare-swap, psn: 2, compare: original + 5, swap_add: 0x1122334455667788 }
  - expect: { opcode: atomic-ack, psn: 2, atomic.original: original + 5 }
  - send: { opcode: fetch-add, psn: 3, swap_add: 0 }
  - expect: { opcode: atomic-ack, psn: 3, atomic.original: 0x1122334455667788 }
