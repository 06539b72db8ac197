# rdmapkt monitor on Kubernetes 1.28 or later, with one task on each of 8 nodes.
#
# THIS EXAMPLE IS UNTESTED. It has never been applied to a cluster.
#
# Change the image, the RDMA resource, the node selector, and both places with the number of nodes.
# Then make the secret, and apply the file:
#
#   kubectl create secret generic rdmapkt-monitor \
#     --from-literal=token="$(head -c 24 /dev/urandom | base64)"
#   kubectl apply -f kubernetes.yaml

# It gives rank 0 the name at which the tasks meet.
apiVersion: v1
kind: Service
metadata:
  name: rdmapkt-monitor
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: rdmapkt-monitor
---
# Only rank 0 has metrics. Let Prometheus scrape rdmapkt-metrics:9791.
apiVersion: v1
kind: Service
metadata:
  name: rdmapkt-metrics
spec:
  selector:
    statefulset.kubernetes.io/pod-name: rdmapkt-monitor-0
  ports:
    - name: metrics
      port: 9791
---
# A DaemonSet would give its pods no ranks.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rdmapkt-monitor
spec:
  serviceName: rdmapkt-monitor
  replicas: 8
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: rdmapkt-monitor
  template:
    metadata:
      labels:
        app: rdmapkt-monitor
    spec:
      # The tasks need the nodes' own RoCE interfaces and addresses.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector:
        example.com/roce: "true"
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: rdmapkt-monitor
      containers:
        - name: monitor
          # No image is published. Build one with the Debian package.
          image: registry.example.com/rdmapkt:latest
          command: [rdmapkt, monitor]
          args:
            - --rank=$(POD_INDEX)
            - --ranks=8
            - --coordinator=rdmapkt-monitor-0.rdmapkt-monitor
            # The metrics have no password, and this opens them to all that can reach the node.
            - --listen=0.0.0.0:9791
            - --json
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: RDMAPKT_TOKEN
              valueFrom:
                secretKeyRef:
                  name: rdmapkt-monitor
                  key: token
          resources:
            # A CPU limit would pause the task, so there is none.
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              # The resource of your RDMA device plugin, which brings /dev/infiniband.
              rdma/hca_shared_devices_a: 1
          # The pod inherits the container runtime's limit on locked memory. If monitor reports
          # host/memlock, raise LimitMEMLOCK in the runtime's systemd unit.
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
