# What the link embeds besides the payload.
$(call objects,src/fleet/bootstrap.c): src/fleet/bootstrap.sh
$(call objects,src/fleet/payload.c): $(BUILD)/tunectl-payload.stripped.sha256

%.sha256: %
	@sha256sum <$< | head -c 64 >$@
