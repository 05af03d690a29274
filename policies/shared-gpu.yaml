# For a team that shares its GPUs by agreement. A pod with the label below may use every GPU of its
# node without a request. Anyone who can create a pod in the namespace can set that label.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: shared-gpu
spec:
  allowUnrequested:
  - podLabels:
      gpuveil.io/shared-gpu: "true"
