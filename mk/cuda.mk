# The payload carries the source of its own GPU kernel.
$(call objects,agent-payload/backend/cuda/chores.c): agent-payload/backend/cuda/inspect.cu
