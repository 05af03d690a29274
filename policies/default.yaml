# The policy of a namespace that names none. gpuveil has the same built in. Apply an edited copy to change it for
# your cluster.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: default
spec:
  # These fields describe the cluster. Another policy that leaves one out inherits it from here.
  taints:
  - {key: nvidia.com/gpu, effect: NoSchedule, vendor: NVIDIA}
  - {key: amd.com/gpu, effect: NoSchedule, vendor: AMD}
  runtimeClassName: nvidia
  extraResources: []
  otherResources: []
  extraDeviceClasses: []
  gpusPerNode: 8
  # These fields are never inherited.
  setCudaVisibleDevices: true
  allowUnrequested: []
  allowDriverLibraries: []
  exceptions: []
  actions: {}
