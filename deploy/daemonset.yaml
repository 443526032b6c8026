# Records every pod on each node into /var/lib/tailspool on that node. See docs/reference/kubernetes.md.
#
# Build the image with deploy/Dockerfile, push it to your registry, and name it below.
apiVersion: v1
kind: Namespace
metadata:
  name: tailspool
  labels:
    # The other levels forbid hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tailspool
  namespace: tailspool
---
# Lines come from the node's files, so it may not read pods/log: one node's token reads no other's logs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tailspool
rules:
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tailspool
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tailspool
subjects:
  - kind: ServiceAccount
    name: tailspool
    namespace: tailspool
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tailspool
  namespace: tailspool
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tailspool
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tailspool
    spec:
      serviceAccountName: tailspool
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: tailspool
          image: localhost/tailspool:0.2.0
          args: [collect, kube, --all-namespaces, "--node=$(NODE)", --node-logs=/var/log]
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: TAILSPOOL_DIR
              value: /var/lib/tailspool
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            # The log files are root's. As their owner it needs no capability.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
            - name: store
              mountPath: /var/lib/tailspool
      volumes:
        - name: pod-logs
          hostPath:
            path: /var/log/pods
            type: Directory
        - name: store
          hostPath:
            path: /var/lib/tailspool
            type: DirectoryOrCreate
