apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: onn-server
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: onn-server}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: grpc}]
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    # The store, in the cluster or outside it. Narrow this to your store's address and port.
    - ports: [{port: 6378}, {port: 6379}, {port: 6380}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: onn-store
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: onn-store}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: redis}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: onn-server}
