# helm install ... -f certs/cert-manager.yaml
# cert-manager fills the Secret gpuveil-tls and the caBundle.
certificates:
  source: cert-manager
  # To use an issuer of your own, which must fill in ca.crt:
  # issuerRef: {kind: ClusterIssuer, name: internal}
