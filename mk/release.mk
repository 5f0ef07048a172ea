# The service's files, the Debian package and the source tarball.
SOURCE_DIRS += packaging
SERVICE_SETTINGS = $(DESTDIR)/etc/ckptd/ckptd.env

.PHONY: install-service uninstall-service deb dist test-clean-root test-oldest
install-service: install ## Also install the systemd unit, ckptd-admin and, unless it exists, /etc/ckptd/ckptd.env
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/systemd/system" packaging/systemd/ckptd.service
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/sbin" packaging/systemd/ckptd-admin
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man8" packaging/ckptd.8
	[ -e "$(SERVICE_SETTINGS)" ] || install -D -m 600 packaging/systemd/ckptd.env "$(SERVICE_SETTINGS)"

uninstall: uninstall-service
uninstall-service:
	rm -f $(patsubst %,"$(DESTDIR)$(PREFIX)/%",lib/systemd/system/ckptd.service sbin/ckptd-admin share/man/man8/ckptd.8)

deb: ## Build a Debian package for this machine's release, in dist/
	@scripts/install-packages build deb
	@rm -rf $(OUT)/deb
	@$(MAKE) $(PARALLEL) -s install-service DESTDIR=$(OUT)/deb PREFIX=/usr
	@packaging/build-deb $(OUT)/deb dist

dist: ## Pack the last commit in dist/: its sources, and the ckpt of `make portable`
	@[ -e .git ] || { echo "make dist needs a git clone" >&2; exit 1; }
	@git diff --quiet HEAD || echo "note: changes that are not committed are left out" >&2
	@mkdir -p dist
	git -c tar.umask=022 archive --prefix=ckptd-$(VERSION)/ -o dist/ckptd-$(VERSION).tar.gz HEAD
	@if [ -n "$(PORTABLE_OBSTACLE)" ]; then echo "note: the portable ckpt is left out: $(PORTABLE_OBSTACLE)" >&2; else \
		rm -rf $(OUT)/ckptd-$(VERSION) && mkdir -p $(OUT) && tar xf dist/ckptd-$(VERSION).tar.gz -C $(OUT) && \
		$(MAKE) -C $(OUT)/ckptd-$(VERSION) portable DIST="$(CURDIR)/dist" && rm -rf $(OUT)/ckptd-$(VERSION); fi

PROVE = $(if $(filter 0,$(shell id -u)),,sudo) $(PYTHON) -B tests/clean_root/prove.py

test-clean-root: ## Try every way of installing on a new Debian system; needs root or sudo, and is not part of CI
	@scripts/install-packages clean-root
	$(PROVE) $(ARGS)

test-oldest: ## Build and test the last commit with libraries as old as Ubuntu 22.04's; needs conda, and root or sudo
	@scripts/install-packages clean-root
	programs=$$(scripts/conda-env oldest) && $(PROVE) --oldest "$$programs" $(ARGS)
