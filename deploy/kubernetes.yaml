# Set the image and the brokers below, then:
#   kubectl create secret generic millrace --from-literal=token=$(openssl rand -hex 24)
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: millrace
spec:
  selector: {app.kubernetes.io/name: millrace}
  ports: [{name: http, port: 8083, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata:
  name: millrace-nodes
spec:
  clusterIP: None
  # A node is ready only once it has joined, and to join it must be found.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: millrace}
  ports: [{name: http, port: 8083, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: millrace
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: millrace}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: millrace
spec:
  serviceName: millrace-nodes
  replicas: 3
  # After a full stop, no node is ready until most of them run.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: millrace}
  template:
    metadata:
      labels: {app.kubernetes.io/name: millrace}
    spec:
      automountServiceAccountToken: false
      # A service named millrace-kafka would otherwise set variables that read as Kafka settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: millrace}
      containers:
        - name: millrace
          image: millrace:0.1.0
          # The first pod founds the cluster, unless the service shows that one runs already.
          command:
            - /bin/sh
            - -c
            - |
              if [ "$POD" != millrace-0 ] || millrace cluster --url http://millrace:8083 >/dev/null 2>&1; then
                export MILLRACE_JOIN=millrace:8083
              fi
              exec millrace serve
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: MILLRACE_ADVERTISE, value: "$(POD).millrace-nodes:8083"}
            - {name: MILLRACE_BOOTSTRAP_SERVERS, value: "kafka:9092"}
            - {name: MILLRACE_THREADS, value: "2"}
            - {name: MILLRACE_MEMORY, value: 1GiB}
            - {name: MILLRACE_LOG_FORMAT, value: json}
            - name: MILLRACE_TOKEN
              valueFrom: {secretKeyRef: {name: millrace, key: token}}
          ports: [{name: http, containerPort: 8083}]
          livenessProbe:
            httpGet: {path: /health/live, port: http}
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 3
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /var/lib/millrace}]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
