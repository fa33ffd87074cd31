# Leave these out to use a Redis or S3 service that you already have.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: valkey
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: valkey}}
  template:
    metadata: {labels: {app: valkey}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999}
      containers:
        - name: valkey
          image: valkey/valkey:9.1
          args: [valkey-server, --port, "6379", --save, "", --requirepass, $(VALKEY_PASSWORD)]
          env:
            - name: VALKEY_PASSWORD
              valueFrom: {secretKeyRef: {name: veduta, key: VALKEY_PASSWORD}}
          readinessProbe: {tcpSocket: {port: 6379}}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  selector: {app: valkey}
  ports: [{port: 6379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: seaweedfs
spec:
  serviceName: seaweedfs
  selector: {matchLabels: {app: seaweedfs}}
  template:
    metadata: {labels: {app: seaweedfs}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: seaweedfs
          image: chrislusf/seaweedfs:4.18
          args:
            - server
            - -dir=/data
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.max=0
            - -volume.preStopSeconds=0
            - -s3
            - -s3.localSocket=/data/s3.sock
            - -s3.port=8334
            - -s3.port.iceberg=0
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: veduta, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: veduta, key: AWS_SECRET_ACCESS_KEY}}
          resources: {requests: {cpu: 250m, memory: 1Gi}, limits: {memory: 4Gi}}
          volumeMounts: [{name: data, mountPath: /data}]
        # SeaweedFS's gRPC ports ask for no key, and one of them listens wherever the S3 port does.
        # So it listens on loopback, and this forwards to its S3 socket.
        - name: s3
          image: veduta
          command: [socat]
          args: ["TCP-LISTEN:8333,bind=0.0.0.0,fork,reuseaddr,nodelay,backlog=512", "UNIX-CONNECT:/data/s3.sock"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe: {httpGet: {path: /status, port: 8333}}
          resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 512Mi}}
          volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: seaweedfs
spec:
  selector: {app: seaweedfs}
  ports: [{port: 8333}]
