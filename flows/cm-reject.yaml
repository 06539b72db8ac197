# Nothing can listen on port 0, so this needs nothing on the peer.
version: 1
about: A REQ to a port without a listener is rejected
fatal: false
steps:
  - send: { cm: REQ, cm.port: 0 }
  - expect: { cm: REJ, cm.reason: 8 }
