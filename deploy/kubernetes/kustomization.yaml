# The secrets onn-key and onn-store are made by hand; see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: onn
resources:
  - namespace.yaml
  - server.yaml
  - scaling.yaml
  - store.yaml
  - network.yaml
images:
  # Add newName, with the place to which you pushed the image.
  - name: onn-server
    newTag: 0.1.0
