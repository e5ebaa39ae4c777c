# make test-clusters   the launchers against a real slurmctld and a real kube-apiserver

.PHONY: test-clusters

test-clusters: $(BUILD)/tunectl | test-packages
	@tests/clusters/isolated env $(RUN_TESTS) $(call selected,$(wildcard tests/clusters/*.bats))
