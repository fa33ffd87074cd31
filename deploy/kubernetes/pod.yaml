# What every Veduta pod has in common. Mount folders of source files here, read-only, and
# name them in VEDUTA_ROOTS to add them from the web app.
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
      # The volume hides the models and compiled kernels in the image's /cache, so copy them.
      initContainers:
        - name: warm-cache
          image: veduta
          command: [cp, -Rf, /cache/., /pod-cache]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: cache, mountPath: /pod-cache}]
      containers:
        - name: veduta
          image: veduta
          envFrom:
            - configMapRef: {name: veduta}
            - secretRef: {name: veduta}
          env:
            - name: VEDUTA_BROKER
              value: redis://:$(VALKEY_PASSWORD)@valkey:6379/0
          # For the cache, and for the temporary files of archives, uploads and exports.
          resources: {requests: {ephemeral-storage: 5Gi}}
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
