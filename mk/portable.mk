# A ckpt for machines with an older glibc and none of its libraries. conda-forge has the compiler and the libraries.
PORTABLE_OUT = build/portable/$(notdir $(CONDA))
PORTABLE_OBSTACLE = $(strip $(if $(filter x86_64,$(shell uname -m)), \
	$(if $(shell command -v micromamba || command -v mamba || command -v conda),,it needs micromamba or mamba or conda on PATH), \
	it is built only on x86-64))

.PHONY: portable portable-with-conda
portable: ## Pack a ckpt that needs only glibc 2.17 and no root, in dist/; needs conda
	@[ -z "$(PORTABLE_OBSTACLE)" ] || { echo "cannot make the portable ckpt: $(PORTABLE_OBSTACLE)" >&2; exit 1; }
	@conda=$$(scripts/conda-env portable) && $(MAKE) -s portable-with-conda CONDA="$$conda"

# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which a cluster's modules fill with other builds of OpenSSL.
portable-with-conda:
	@$(MAKE) $(PARALLEL) -s install-cli-extras VARIANT= OUT=$(PORTABLE_OUT) DESTDIR=$(PORTABLE_OUT) PREFIX=/extras \
		CC=$(CONDA)/bin/x86_64-conda-linux-gnu-gcc AR=$(CONDA)/bin/x86_64-conda-linux-gnu-ar \
		CPPFLAGS= CFLAGS='-O2 -fPIE' PACKAGE_CFLAGS='-isystem $(CONDA)/include' \
		LDFLAGS='-pie -s -L$(CONDA)/lib -Wl,--disable-new-dtags,-rpath,\$$$$ORIGIN/../lib/ckpt' \
		CLIENT_LIBS='$(patsubst %,-l%,$(CLIENT_PACKAGES:lib%=%)) -lm'
	@$(PYTHON) packaging/pack_portable.py $(PORTABLE_OUT) $(CONDA) "$(DIST)/ckpt-$(VERSION)-linux-x86_64.tar.gz"
