# Three firn nodes on a ZooKeeper ensemble that you run; see docs/guides/deploying.md.
# Set the image and --zk, then: kubectl apply -f kubernetes.yaml

# A StatefulSet for its stable pod names and volumes: by them, a replaced pod gets
# its worker IDs back, and can tell if the store has lost writes.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: firn
spec:
  replicas: 3
  serviceName: firn
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: firn}
  template:
    metadata:
      labels: {app.kubernetes.io/name: firn}
    spec:
      # The drain, the 5 s that stopping may take, and a margin.
      terminationGracePeriodSeconds: 20
      # Services would become FIRN_* variables, which is where firn reads its flags.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: firn}
      containers:
        - name: firn
          image: firn:local
          args:
            - serve
            - --listen=0.0.0.0:8080
            - --zk=zk1:2181,zk2:2181,zk3:2181
            - --name=$(POD_NAME)
            - --data-dir=/data
            - --drain=10s
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: 8080}
          # Only readiness depends on the store: a restart does nothing for a node that waits for it.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  # Not an emptyDir: the notes in it must outlive the pod. See docs/guides/failover.md.
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: firn
spec:
  selector: {app.kubernetes.io/name: firn}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: firn
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: firn}
