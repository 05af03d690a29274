apiVersion: v2
name: gpuveil
description: Keeps GPUs for the containers that request them
type: application
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy and webhook match conditions are stable from here on.
kubeVersion: ">=1.30.0-0"
