# One instance: a follower that took over could lack the latest charges and revocations.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: onn-store
spec:
  serviceName: onn-store
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: onn-store}
  template:
    metadata:
      labels: {app.kubernetes.io/name: onn-store}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: store
          image: redis:7-bookworm
          command: [redis-server]
          args: [--dir, /data, --appendonly, "yes", --appendfsync, always, --save, "", --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: onn-store, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: onn-store
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: onn-store}
  ports:
    - {name: redis, port: 6379}
