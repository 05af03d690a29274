# For GPUDirect-TCPX and -TCPXO on GKE. Their sidecar moves data for the GPUs of the container
# beside it, so it needs the devices and requests none. Both name and image must match.
apiVersion: gpuveil.io/v1alpha1
kind: GpuPolicy
metadata:
  name: gpudirect
spec:
  allowUnrequested:
  - containers: ["tcpx*-daemon"]
    images: ["us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpx*"]
