apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluicegate-proxy
spec:
  selector:
    matchLabels: {app: sluicegate-proxy}
  template:
    metadata:
      labels: {app: sluicegate-proxy}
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
        - name: proxy
          image: sluicegate
          args: [serve, --host, 0.0.0.0, --port, "8080"]
          envFrom:
            - configMapRef: {name: sluicegate-settings}
          env:
            - name: APP_KEY
              valueFrom: {secretKeyRef: {name: sluicegate, key: APP_KEY}}
            - name: ADMIN_KEY
              valueFrom: {secretKeyRef: {name: sluicegate, key: ADMIN_KEY}}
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
          lifecycle:
            # Go on accepting until the Service has stopped sending requests here.
            preStop: {exec: {command: [sleep, "5"]}}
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
  name: sluicegate-proxy
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sluicegate-proxy}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluicegate-proxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: sluicegate-proxy}
---
apiVersion: v1
kind: Service
metadata:
  name: sluicegate-proxy
spec:
  selector: {app: sluicegate-proxy}
  ports:
    - {name: http, port: 8080, targetPort: http}
