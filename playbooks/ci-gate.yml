# Fails a CI job, with exit status 5, when a change makes a shipped winner slower or wrong.
# Record the baseline on the CI machine, commit it, and record it again when a change is meant:
#
#   tunectl run kernels/matmul.c
#   tunectl export kernels/matmul.c --format json -o playbooks/baseline/matmul.json
#
# The CI step is then `tunectl play playbooks/ci-gate.yml`.
- name: ci-gate
  budget: 5m
  cancel-on-exit: true # an aborted pipeline leaves nothing running
  tasks:
    - tune: ../kernels/matmul.c
      baseline: baseline/matmul.json
      fail-slower: 10%
    - export: ../kernels/matmul.c
      format: header
      to: generated/matmul_tuned.h
      when: success
