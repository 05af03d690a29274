# helm install ... -f certs/openshift.yaml
# OpenShift's service CA fills the Secret gpuveil-tls and the caBundle.
certificates:
  source: openshift
