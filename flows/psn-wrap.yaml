# A PSN after "=" is absolute.
version: 1
about: PSNs go on from 0xffffff to 0 within a message
needs: write
fatal: false
first_psn: 0xfffffe
steps:
  - send: { opcode: write-first, psn: =0xfffffe, reth.length: 2 * pmtu + 4 }
  - send: { opcode: write-middle, psn: =0xffffff }
  - send: { opcode: write-last, psn: =0, payload_bytes: 4 }
  - expect: { opcode: ack, psn: =0, syndrome: ack }
  # What lies before the wrap is a duplicate, and not far ahead.
  - send: { opcode: write-middle, psn: =0xffffff, ackreq: 1 }
  - expect: { opcode: ack, psn: =0, syndrome: ack }
