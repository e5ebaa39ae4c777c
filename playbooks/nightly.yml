# Tunes every kernel on the inventory's Hopper and Blackwell GPUs while nobody needs them, and
# shares the results. In `crontab -e`, with your own paths and addresses:
#
#   TUNING_CACHE=s3://example-bucket/tunectl
#   TUNING_WEBHOOK=https://hooks.example.com/tuning
#   0 22 * * * /usr/local/bin/tunectl play -q $HOME/project/playbooks/nightly.yml
#
# With -q, cron sends mail only if something fails. The inventory is ~/.config/tunectl/inventory.
- name: nightly
  hosts: sm90,sm100
  window: 22:00-06:00
  budget: 2h
  priority: -10
  max-age: 30d
  tasks:
    - pull: ${TUNING_CACHE}
    - tune: ../kernels/*.cu
    - tune: ../kernels/sgemm.cu
      shapes: [{M: 8192, N: 8192, K: 8192}]
    - export: ../kernels/sgemm.cu
      format: header
      to: generated/sgemm_tuned.h
    - push: ${TUNING_CACHE}
    - notify: ${TUNING_WEBHOOK}
