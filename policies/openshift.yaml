# For OpenShift. The RuntimeClass can exist while CRI-O has no such handler, and a pod that
# names it would then never start. So this policy adds no class.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: openshift
spec:
  runtimeClassName: ""
