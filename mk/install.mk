# Lays out tunectl under $(DESTDIR)$(PREFIX); see docs/install.md.
PREFIX ?= /usr/local
INSTALL_TEST_PACKAGES = man-db groff-base bash-completion

.PHONY: install uninstall test-install

# Through the environment, the folders may have any name.
install uninstall: export PREFIX := $(PREFIX)

install: $(BUILD)/tunectl
	@scripts/install add $<

uninstall:
	@scripts/install remove

test-install: dist | test-packages
	@scripts/need-packages $(INSTALL_TEST_PACKAGES)
	@VERSION=$(VERSION) DEB=$(abspath $(DEB)) TARBALL=$(abspath $(TARBALL)) \
	    TEST_LOGS=$(DIST)/install-logs tests/run $(call selected,$(wildcard tests/install/*.bats))
