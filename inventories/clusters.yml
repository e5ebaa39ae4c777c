# tunectl run -i inventories/clusters.yml --hosts hpc kernels/sgemm.cu
# See docs/clusters.md. `trial` works as it is, from the top of this repository, for C kernels.
all:
  hosts:
    hpc:
      ansible_host: login.hpc.example.com
      tunectl_launcher: slurm
      tunectl_slurm_partition: gpu
      tunectl_slurm_gres: gpu:h100:1
      tunectl_slurm_account: kernels
      tunectl_slurm_time: 4h
      tunectl_slurm_nodes: 2
      tunectl_cpus: 16
    k8s:
      tunectl_launcher: kubernetes
      tunectl_arch: sm100
      ansible_kubectl_context: example
      ansible_kubectl_namespace: tuning
      tunectl_kubernetes_image: nvidia/cuda:13.0.0-devel-ubuntu24.04
      tunectl_kubernetes_node_selector: {nvidia.com/gpu.product: NVIDIA-B200}
      tunectl_kubernetes_priority_class: low
      tunectl_cpus: 16
    trial:
      tunectl_launcher: provider
      tunectl_provider: inventories/providers/local-sshd 2
