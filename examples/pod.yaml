# A training job with a helper beside it. Try: gpuveil check examples/pod.yaml
apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  containers:
  - name: trainer
    image: pytorch/pytorch
    resources:
      limits:
        nvidia.com/gpu: 1
  - name: tensorboard
    image: pytorch/pytorch
