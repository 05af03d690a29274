# For GPUDirect-TCPX and -TCPXO on GKE. Their sidecar moves data for the GPUs of the container
# beside it, so it needs the devices and requests none. Anyone who can create a pod in the namespace
# can give a container that name; naming the image would not stop them, as they choose its command.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: gpudirect
spec:
  allowUnrequested:
  - containers: ["tcpx*-daemon"]
