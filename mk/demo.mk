.PHONY: demo

demo: $(BUILD)/tunectl
	@if $< hosts localhost --json 2>/dev/null | grep -q '"kind":"gpu"'; \
	    then example=kernels/sgemm.cu; else example=kernels/matmul.c; fi; \
	echo "$< run $$example"; $< run $$example
