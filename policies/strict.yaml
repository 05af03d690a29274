# Keeps every pod without a GPU off GPU nodes: a toleration for everything, and the other
# tolerations that the default policy only warns of, are denied too. DaemonSets still pass.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: strict
spec:
  actions:
    incidental-toleration: Deny
