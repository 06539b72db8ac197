# One request takes a PSN for each packet of its response.
version: 1
about: A READ is answered in packets, and again if it is repeated
needs: read
fatal: false
steps:
  - send: { opcode: read-request, psn: 0, reth.length: 2 * pmtu + 100 }
  - expect: { opcode: read-response-first, psn: 0, payload_bytes: pmtu }
  - expect: { opcode: read-response-middle, psn: 1, payload_bytes: pmtu }
  - expect: { opcode: read-response-last, psn: 2, payload_bytes: 100 }
  # As after a lost response.
  - send: { opcode: read-request, psn: 0, reth.length: 2 * pmtu + 100 }
  - expect: { opcode: read-response-first, psn: 0, payload_bytes: pmtu }
  - expect: { opcode: read-response-middle, psn: 1, payload_bytes: pmtu }
  - expect: { opcode: read-response-last, psn: 2, payload_bytes: 100 }
