# Specs that both `--policy` and the API server refuse, with a part of what each says.
- spec: {taint: []}
  file: "spec.taint: unknown field `taint`, expected one of `taints`, `runtimeClassName`,"
  server: "has an unknown field; the valid ones are taints, runtimeClassName,"
- spec: {allowUnrequested: [{containers: [app], image: [cuda]}]}
  file: "spec.allowUnrequested[0].image: unknown field `image`, expected one of `podLabels`, `containers`, `images`"
  server: "has an unknown field; the valid ones are podLabels, containers, images"
- spec: {taints: [{key: sku, operator: Exists}]}
  file: "spec.taints[0].operator: unknown field `operator`"
  server: "has an unknown field; the valid ones are key, value, effect, vendor"
- spec: {allowUnrequested: [{}]}
  file: "spec.allowUnrequested[0]: an empty entry would exempt every container"
  server: an empty entry would exempt every container
- spec: {allowUnrequested: [{images: null}]}
  file: an empty entry would exempt every container
  server: an empty entry would exempt every container
- spec: {allowUnrequested: [{podLabels: {}}]}
  file: "spec.allowUnrequested[0].podLabels: give 1 to 128 items"
  server: should have at least 1 properties
- spec: {allowUnrequested: [{podLabels: {a: b}, containers: []}]}
  file: "spec.allowUnrequested[0].containers: give 1 to 128 items"
  server: should have at least 1 items
- spec: {allowUnrequested: [{podLabels: {shared: true}}]}
  file: "expected a string: put it in quotes"
  server: must be of type string
- spec: {actions: {stray-tolerations: Warn}}
  file: "spec.actions.stray-tolerations: unknown check; the valid ones are exposed-container,"
  server: "has an unknown check; the valid ones are exposed-container,"
- spec: {actions: {hide-gpus: Ignore}}
  file: "spec.actions.hide-gpus: unknown check"
  server: has an unknown check
- spec: {actions: {blind-gpu: deny}}
  file: "spec.actions.blind-gpu: unknown variant `deny`, expected one of `Deny`, `Warn`, `Ignore`"
  server: 'supported values: "Deny", "Warn", "Ignore"'
- spec: {taints: [{key: sku, effect: Noschedule}]}
  file: "expected one of `NoSchedule`, `PreferNoSchedule`, `NoExecute`"
  server: 'supported values: "NoSchedule", "PreferNoSchedule", "NoExecute"'
- spec: {taints: [{key: sku, vendor: nvidia}]}
  file: "expected one of `NVIDIA`, `AMD`,"
  server: 'supported values: "NVIDIA", "AMD",'
- spec: {taints: [{key: "sku=gpu:NoSchedule"}]}
  file: 'spec.taints[0].key: "sku=gpu:NoSchedule" is no taint key'
  server: spec.taints[0].key
- spec: {taints: [{key: sku, value: "a b"}]}
  file: 'spec.taints[0].value: "a b" is no taint value'
  server: spec.taints[0].value
- spec: {taints: [{value: gpu}]}
  file: "spec.taints[0]: missing field `key`"
  server: "spec.taints[0].key: Required value"
- spec: {runtimeClassName: NVIDIA}
  file: 'spec.runtimeClassName: "NVIDIA" is no RuntimeClass name'
  server: spec.runtimeClassName
- spec: {extraResources: [""]}
  file: "spec.extraResources[0]: a pattern has 1 to 512 characters"
  server: should be at least 1 chars long
- spec: {extraResources: nvidia.com/a100}
  file: "spec.extraResources: invalid type: string"
  server: must be of type array
- spec: {exceptions: [{checks: [stray-toleration], reason: everyone}]}
  file: "spec.exceptions[0]: an empty entry would exempt every container"
  server: "an empty entry would exempt every container"
- spec: {exceptions: [{checks: [stray-tolerations], namespaces: [ml]}]}
  file: "spec.exceptions[0].checks[0]: unknown check; the valid ones are"
  server: "supported values"
- spec: {exceptions: [{namespaces: [ml]}]}
  file: "missing field `checks`"
  server: "checks: Required value"
- spec: {exceptions: [{checks: [stray-toleration], namespaces: [ml], podLabel: {app: a}}]}
  file: "unknown field `podLabel`"
  server: "has an unknown field"
- spec: {exceptions: [{checks: [stray-toleration], namespaces: [ml], expiresAt: "2027-02-30"}]}
  file: "is no date like 2027-03-01"
  server: "is no date like 2027-03-01"
- spec: {allowUnrequested: [{namespaces: [ml], expiresAt: "2027-03-01 12:00:00Z"}]}
  file: "is no date like 2027-03-01"
  server: "is no date like 2027-03-01"
- spec: {gpusPerNode: 0}
  file: "spec.gpusPerNode: give a number from 1"
  server: "greater than or equal to 1"
