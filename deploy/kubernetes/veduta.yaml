# pod.yaml adds the image, settings and volumes to each Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bulk
  labels: {app.kubernetes.io/name: veduta}
spec:
  replicas: 1
  selector: {matchLabels: {app: bulk}}
  template:
    metadata: {labels: {app: bulk}}
    spec:
      containers:
        - name: veduta
          args: [worker, --queues, bulk, --jobs, "2"]
          resources: {requests: {cpu: "2", memory: 6Gi}, limits: {memory: 6Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mapping
  labels: {app.kubernetes.io/name: veduta}
spec:
  replicas: 1
  selector: {matchLabels: {app: mapping}}
  template:
    metadata: {labels: {app: mapping}}
    spec:
      containers:
        - name: veduta
          args: [worker, --queues, mapping, --jobs, "1"]
          resources: {requests: {cpu: 500m, memory: 4Gi}, limits: {memory: 4Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: query
  labels: {app.kubernetes.io/name: veduta}
spec:
  replicas: 1
  selector: {matchLabels: {app: query}}
  template:
    metadata: {labels: {app: query}}
    spec:
      containers:
        - name: veduta
          args: [worker, --queues, query]
          resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 4Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
  labels: {app.kubernetes.io/name: veduta}
spec:
  replicas: 1
  selector: {matchLabels: {app: scheduler}}
  template:
    metadata: {labels: {app: scheduler}}
    spec:
      initContainers:
        - name: init
          image: veduta
          args: [init]
          envFrom:
            - configMapRef: {name: veduta}
            - secretRef: {name: veduta}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: veduta
          args: [scheduler, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
          resources: {requests: {cpu: 250m, memory: 2Gi}, limits: {memory: 4Gi}}
          ports: [{name: metrics, containerPort: 9464}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app.kubernetes.io/name: veduta}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: veduta
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 4Gi}}
          ports: [{name: http, containerPort: 8000}]
          livenessProbe:
            httpGet: {path: /healthz, port: http, httpHeaders: [{name: Host, value: localhost}]}
            initialDelaySeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http, httpHeaders: [{name: Host, value: localhost}]}
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports: [{name: http, port: 8000}]
