$(call objects,agent-payload/compile/std_headers.c): agent-payload/compile/std_headers.txt
