apiVersion: apps/v1
kind: Deployment
metadata:
  name: onn-server
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: onn-server}
  # Load balancers learn of a new pod some seconds after it is ready.
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: onn-server}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7452"
    spec:
      automountServiceAccountToken: false
      # They would add variables named ONN_…, which is where the server reads its options.
      enableServiceLinks: false
      # Longer than the pause before the stop and the server's drain together.
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: onn-server}
      containers:
        - name: server
          image: onn-server
          env:
            - {name: ONN_MODELS, value: "digits,chest-xray"}
            - {name: ONN_METRICS, value: "0.0.0.0:7452"}
            - {name: ONN_LOG_FORMAT, value: json}
            # Megabytes for requests. The container's limit must also hold the models.
            - {name: ONN_MEMORY_LIMIT, value: "1024"}
            - name: STORE_PASSWORD
              valueFrom:
                secretKeyRef: {name: onn-store, key: password}
            - {name: ONN_REDIS, value: "redis://:$(STORE_PASSWORD)@onn-store:6379"}
            - {name: ONN_REDIS_PLAINTEXT, value: "true"}
          ports:
            - {name: grpc, containerPort: 7450}
            - {name: metrics, containerPort: 7452}
          # SIGTERM closes the port, and new clients are sent here until every node has heard that the pod is leaving.
          lifecycle:
            preStop:
              exec: {command: [sleep, "15"]}
          startupProbe:
            grpc: {port: 7450, service: liveness}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          # It passes while the store is down, which a restart would not mend.
          livenessProbe:
            grpc: {port: 7450, service: liveness}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {port: metrics, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "4", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /var/lib/onn/state, readOnly: true}
      volumes:
        - name: key
          secret: {secretName: onn-key, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: onn-server
spec:
  # It must pass TCP through, since each replica must see the client's certificate.
  type: LoadBalancer
  selector: {app.kubernetes.io/name: onn-server}
  ports:
    - {name: tls, port: 7450, targetPort: grpc}
