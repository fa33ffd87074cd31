# Only this namespace reaches the broker and the store, and only at the ports that ask for keys.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servers
spec:
  podSelector:
    matchExpressions: [{key: app, operator: In, values: [valkey, seaweedfs]}]
  ingress:
    - from: [{podSelector: {}}]
      ports: [{port: 6379}, {port: 8333}]
