# YAML as kubectl reads it. The cluster tests compare the two.
apiVersion: example.com/v1
kind: Dialect
metadata: {name: dialect}
booleans: [yes, No, ON, off, y, N, True]
texts: [yEs, tRUE, "yes", !!str 1, 1.2.3, 0x, 1e, "-", ., +, 12:30, 2027-01-02, 1_, inf, 0o, "0644", "1_000", "1e3", "~"]
numbers: [0644, 0o17, 0x1F, 0b11, -0x10, 1_000, +7, 08, 1e3, 1.0, .5, -1.5e-3, !!int "3", 9223372036854775807]
nulls: [~, null, Null, NULL]
empty:
binary: !!binary aGVsbG8=
keys: {on: a, 1: b, "<<": c}
twice: first
twice: last
base: &base {a: base, b: base}
more: &more {b: more, c: more}
own key after: {<<: *base, a: own}
own key before: {a: own, <<: *base}
several: {<<: [*base, *more]}
folded: >-
  one
  two
literal: |+
  one
    two

flow: [
a,
b
]
