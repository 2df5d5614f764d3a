# kubectl apply -k deploy
# It needs the Secret `sluicegate` and your own build of the image: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluicegate

resources:
  - kubernetes/proxy.yaml
  - kubernetes/worker.yaml
  - kubernetes/redis.yaml

images:
  - {name: sluicegate, newName: registry.example.com/sluicegate, newTag: 0.1.0}

# A change to either gives it a new name, which rolls the pods.
configMapGenerator:
  - name: sluicegate-config
    files: [config/sluicegate.yaml]
  - name: sluicegate-settings
    literals:
      - SLUICEGATE_CONFIG=/etc/sluicegate/sluicegate.yaml
      - SLUICEGATE_UPSTREAM=https://api.openai.com/v1
      - SLUICEGATE_UPSTREAM_API_KEY_ENV=UPSTREAM_API_KEY
