# Common mistakes, one to an object. Try: gpuveil check examples/mistakes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: preprocess
spec:
  selector:
    matchLabels: {app: preprocess}
  template:
    metadata:
      labels: {app: preprocess}
    spec:
      # Copied from a GPU job, but this one has no GPU.
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
      - name: worker
        image: python
---
apiVersion: batch/v1
kind: Job
metadata:
  name: evaluate
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: evaluate
        image: pytorch/pytorch
        env:
        # Would give it every GPU of the node.
        - name: NVIDIA_VISIBLE_DEVICES
          value: all
        # Its only GPU is number 0.
        - name: CUDA_VISIBLE_DEVICES
          value: "3"
        resources:
          limits:
            nvidia.com/gpu: 1
