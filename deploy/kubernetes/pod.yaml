# What every Veduta pod has in common. Mount folders of source files here, read-only.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-veduta-deployment
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: veduta
          image: veduta
          envFrom:
            - configMapRef: {name: veduta}
            - secretRef: {name: veduta}
          env:
            - name: VEDUTA_BROKER
              value: redis://:$(VALKEY_PASSWORD)@valkey:6379/0
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
