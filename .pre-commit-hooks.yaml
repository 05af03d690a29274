# The hook checks the whole repository, since a changed file may be a patch, a template or a policy.
- id: gpuveil-check
  name: gpuveil check
  description: Fails if gpuveil's admission would deny a pod in this repository.
  entry: gpuveil check .
  language: rust
  pass_filenames: false
  files: (\.(ya?ml|json|tpl|env)|Kustomization)$
