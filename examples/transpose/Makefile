# make tune   tunes the kernel on this machine's GPU, and exports the header
# make        builds the application, from that header alone; run it as ./transpose 16384 8192

TUNECTL ?= tunectl
NVCC ?= $(or $(shell command -v nvcc),/usr/local/cuda/bin/nvcc)
ARCH ?= native
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
KERNEL = $(HERE)../../kernels/transpose.cu
SHAPE = --shape M=16384,N=8192,T=f32

transpose: $(HERE)main.cu $(KERNEL) transpose_tuned.h
	$(NVCC) -O3 -arch=$(ARCH) -I. -o $@ $<

.PHONY: tune
tune:
	$(TUNECTL) run $(KERNEL) $(SHAPE)
	$(TUNECTL) export $(KERNEL) $(SHAPE) --format header -o transpose_tuned.h
