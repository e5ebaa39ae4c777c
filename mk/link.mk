# What the link embeds besides the payload.
$(call objects,src/fleet/bootstrap.c): src/fleet/bootstrap.sh
$(call objects,src/fleet/payload.c): $(BUILD)/tunectl-payload.stripped.sha256

%.sha256: %
	@sha256sum <$< | head -c 64 >$@

# The login shells, and the sh, of the hosts in tests/e2e/hosts.bats.
TEST_PACKAGES += zsh tcsh fish busybox
