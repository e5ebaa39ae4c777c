tunectl_cuda_home: /opt/cuda-12.8
