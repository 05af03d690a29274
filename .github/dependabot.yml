version: 2
updates:
- package-ecosystem: cargo
  directory: /
  schedule: {interval: weekly}
  groups:
    # These two must agree on the version of k8s-openapi.
    kubernetes: {patterns: [kube, kube-*, k8s-openapi]}
    compatible: {update-types: [minor, patch]}
- package-ecosystem: github-actions
  directory: /
  schedule: {interval: monthly}
