# The Secret `veduta` is yours to make: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: veduta
resources:
  - servers.yaml
  - veduta.yaml
  - network.yaml
images:
  - name: veduta
    newTag: 0.1.0
configMapGenerator:
  - name: veduta
    literals:
      - AWS_ENDPOINT_URL=http://seaweedfs:8333
      - AWS_REGION=us-east-1
      - VEDUTA_STORE=s3://veduta/store
      - VEDUTA_ALLOWED_HOSTS=web,web.veduta,web.veduta.svc,web.veduta.svc.cluster.local
      - VEDUTA_RUN_SCHEDULES=false
patches:
  - path: pod.yaml
    target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=veduta
