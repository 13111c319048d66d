apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      # The server ignores SIGTERM, so it answers until every node has stopped sending to it.
      terminationGracePeriodSeconds: 8
      securityContext: {runAsUser: 1000, runAsGroup: 1000}
      volumes: [{name: srv, emptyDir: {}}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
      containers:
        - name: web
          image: localhost/busybox:lab
          imagePullPolicy: Never
          volumeMounts: [{name: srv, mountPath: /srv}]
          args:
            - -ec
            - |
              mkdir -p /srv/cgi-bin
              printf '#!/bin/sh\necho\necho $(hostname) $REMOTE_ADDR\n' >/srv/cgi-bin/who
              chmod +x /srv/cgi-bin/who
              exec httpd -f -p 0.0.0.0:8080 -h /srv
          # A pod takes this long to count, so a broken budget lasts long enough to be seen.
          readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 3, periodSeconds: 2, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080, nodePort: 30080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: web}}
