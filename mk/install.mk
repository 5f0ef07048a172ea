# The programs carry their migrations and pages inside them, so nothing else is installed.
PREFIX ?= /usr/local

.PHONY: install uninstall
install: all ## Copy ckptd and ckpt to $(DESTDIR)$(PREFIX)/bin; PREFIX is /usr/local by default
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(PROGRAMS)

uninstall: ## Remove what `make install` copied
	rm -f $(foreach program,$(notdir $(PROGRAMS)),"$(DESTDIR)$(PREFIX)/bin/$(program)")
