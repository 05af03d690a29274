# For Azure Kubernetes Service, whose guides taint GPU node pools with sku=gpu.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: aks
spec:
  taints:
  - {key: sku, value: gpu, effect: NoSchedule}
  - {key: nvidia.com/gpu, effect: NoSchedule, vendor: NVIDIA}
  - {key: amd.com/gpu, effect: NoSchedule, vendor: AMD}
