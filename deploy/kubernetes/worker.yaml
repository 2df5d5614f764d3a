apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluicegate-worker
spec:
  selector:
    matchLabels: {app: sluicegate-worker}
  template:
    metadata:
      labels: {app: sluicegate-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      # A Service named sluicegate would otherwise set SLUICEGATE_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: sluicegate
          args: [worker, --metrics-host, 0.0.0.0, --metrics-port, "8080"]
          envFrom:
            - configMapRef: {name: sluicegate-settings}
          env:
            - name: UPSTREAM_API_KEY
              valueFrom: {secretKeyRef: {name: sluicegate, key: UPSTREAM_API_KEY}}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: sluicegate, key: REDIS_PASSWORD}}
            - name: SLUICEGATE_REDIS
              value: redis://:$(REDIS_PASSWORD)@sluicegate-redis:6379/0
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sluicegate, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: sluicegate-config}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: sluicegate-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sluicegate-worker}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
