# Runs an agent on each node, which sends its profiles to Pyroscope.
# Set the image and the address, and make the secret:
#   kubectl create secret generic unspool --from-file=token=FILE
# The image needs unspool, and Debian's libcurl4, libmicrohttpd12, libbpf1 and ca-certificates.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: unspool-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: unspool-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: unspool-agent
    spec:
      hostPID: true  # or the agent sees only itself
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: registry.example.com/unspool
          command: [unspool, agent]
          args:
            - --all
            - --label=node=$(NODE_NAME)
            - --pyroscope=http://pyroscope:4040
            - --pyroscope-token=/secrets/token
            - --no-cache
            # Only the pod itself can reach this. Use 0.0.0.0:6060 for a scraper, with a network
            # policy, since the profiles name all that runs on the node.
            - --http=:6060
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            runAsUser: 0  # Kubernetes gives capabilities to no other user
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            # The default profile lets a container read only processes that have the same one.
            appArmorProfile:
              type: Unconfined
            # unspool-agent.service says what each is for. IPC_LOCK stands for its LimitMEMLOCK.
            capabilities:
              drop: [ALL]
              add: [PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, BPF, IPC_LOCK]
          resources:
            requests:
              cpu: 20m
              memory: 100Mi
            limits:
              memory: 500Mi
          volumeMounts:
            - name: secrets
              mountPath: /secrets
              readOnly: true
      volumes:
        - name: secrets
          secret:
            secretName: unspool
