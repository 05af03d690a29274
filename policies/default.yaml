# The policy of a namespace that names none. gpuveil has the same built in, and that supplies every field
# that another policy leaves out. Apply an edited copy to change it for your cluster.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: default
spec:
  taints:
  - {key: nvidia.com/gpu, effect: NoSchedule, vendor: NVIDIA}
  - {key: amd.com/gpu, effect: NoSchedule, vendor: AMD}
  runtimeClassName: nvidia
  setCudaVisibleDevices: true
  extraResources: []
  extraDeviceClasses: []
  allowUnrequested: []
  allowDriverLibraries: []
  actions: {}
