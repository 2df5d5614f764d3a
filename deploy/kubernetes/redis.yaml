# One Redis with an append-only file. For a managed one, drop this and change SLUICEGATE_REDIS.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluicegate-redis
spec:
  serviceName: sluicegate-redis
  selector:
    matchLabels: {app: sluicegate-redis}
  template:
    metadata:
      labels: {app: sluicegate-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4-alpine
          args:
            - redis-server
            - --requirepass
            - $(REDISCLI_AUTH)
            - --appendonly
            - "yes"
            - --maxmemory
            - 1gb
            - --maxmemory-policy
            - noeviction
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: sluicegate, key: REDIS_PASSWORD}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe: {exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 2Gi} # rewriting the append-only file can double its memory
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
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sluicegate-redis
spec:
  clusterIP: None
  selector: {app: sluicegate-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sluicegate-redis
spec:
  podSelector:
    matchLabels: {app: sluicegate-redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [sluicegate-proxy, sluicegate-worker]}
      ports:
        - {port: 6379}
