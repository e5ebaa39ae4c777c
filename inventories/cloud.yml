# Rented machines behind a bastion, and a pod that has no sshd.
rented:
  hosts:
    gpu[1:2].example.com:
  vars:
    ansible_user: ubuntu
    ansible_ssh_private_key_file: ~/.ssh/cloud
    ansible_ssh_common_args: >-
      -J ops@bastion.example.com
      -o StrictHostKeyChecking=accept-new
pods:
  hosts:
    trainer-0:
      tunectl_exec: kubectl exec -i trainer-0 --
      tunectl_env: {CUDA_CACHE_DISABLE: 1}
