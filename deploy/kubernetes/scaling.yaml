apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: onn-server
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: onn-server}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # The clients of a replica that leaves must set their sessions up again.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onn-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: onn-server}
