# Three NATS nodes and two gateways, behind the service `tailspool`. See docs/reference/jetstream.md.
#
# Build the image with deploy/Dockerfile, push it to your registry, and name it below. Then:
#
#   kubectl apply -f deploy/jetstream/kubernetes.yaml
#   kubectl -n tailspool-store create secret generic nats --from-literal=password=p$(openssl rand -hex 24)
#   kubectl -n tailspool-store exec deploy/tailspool -- tailspool token create admin --scope read,content,write,admin
apiVersion: v1
kind: Namespace
metadata:
  name: tailspool-store
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: tailspool-store}
data:
  nats.conf: |
    server_name: $NODE
    http_port: 8222
    authorization { user: tailspool, password: $PASSWORD }
    jetstream { store_dir: /data, max_file_store: 90GB }
    cluster {
      name: logs
      port: 6222
      no_advertise: true
      routes: ["nats://nats-0.nats:6222", "nats://nats-1.nats:6222", "nats://nats-2.nats:6222"]
    }
  config.toml: |
    max_store_size = "40GiB"

    [nats]
    replicas = 3
---
apiVersion: v1
kind: Service
metadata: {name: nats, namespace: tailspool-store}
spec:
  clusterIP: None
  # The nodes must find one another before any is ready.
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports: [{name: client, port: 4222}, {name: cluster, port: 6222}]
---
# The port between the nodes asks for no password.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nats, namespace: tailspool-store}
spec:
  podSelector: {matchLabels: {app: nats}}
  ingress:
    - from: [{podSelector: {matchLabels: {app: nats}}}]
      ports: [{port: 6222}]
    - from: [{podSelector: {matchLabels: {app: tailspool}}}]
      ports: [{port: 4222}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats, namespace: tailspool-store}
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nats}}
  template:
    metadata: {labels: {app: nats}}
    spec:
      automountServiceAccountToken: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: nats}}}
      securityContext:
        {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: nats
          image: nats:2.15-alpine
          args: [--config, /etc/settings/nats.conf]
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: nats, key: password}}}
          # Ready once it has caught up, so that an update takes the next node only then.
          readinessProbe: {httpGet: {path: /healthz, port: 8222}}
          resources: {requests: {cpu: 500m, memory: 1Gi}}
          securityContext:
            {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}, {name: settings, mountPath: /etc/settings}]
      volumes: [{name: settings, configMap: {name: settings}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats, namespace: tailspool-store}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: nats}}
---
apiVersion: v1
kind: Service
metadata: {name: tailspool, namespace: tailspool-store}
spec:
  selector: {app: tailspool}
  ports: [{name: http, port: 7420}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tailspool, namespace: tailspool-store}
spec:
  replicas: 2
  selector: {matchLabels: {app: tailspool}}
  template:
    metadata: {labels: {app: tailspool}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: tailspool}}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: tailspool
          image: localhost/tailspool:0.2.0
          args: [serve, --config, /etc/settings/config.toml, --listen, "0.0.0.0:7420", --allow-plaintext]
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: nats, key: password}}}
            - name: TAILSPOOL_STORE
              value: nats://tailspool:$(PASSWORD)@nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
            - {name: XDG_CACHE_HOME, value: /var/cache}
          startupProbe: {httpGet: {path: /healthz, port: 7420}, periodSeconds: 2, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: 7420}}
          # An election of a leader is not worth leaving the service for.
          readinessProbe: {httpGet: {path: /readyz, port: 7420}, timeoutSeconds: 10}
          resources: {requests: {cpu: 500m, memory: 256Mi}}
          securityContext:
            {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: settings, mountPath: /etc/settings}, {name: cache, mountPath: /var/cache}]
      volumes: [{name: settings, configMap: {name: settings}}, {name: cache, emptyDir: {}}]
