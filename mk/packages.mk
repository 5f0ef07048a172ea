# Targets that install what they need. The lists are in mk/packages/; `packages-NAME` installs the list NAME.
#
# They build through a second make, which sees the new packages and runs in parallel.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: run packages-build packages-run packages-test packages-lint packages-bench packages-fuzz
packages-build:
	@scripts/install-packages build
packages-run packages-lint packages-fuzz:
	@scripts/install-packages build $(@:packages-%=%)
packages-test packages-bench:
	@scripts/install-packages build run $(@:packages-%=%)

run: packages-run ## Install what is missing, build, and serve; ARGS="--listen ..." passes flags
	@$(MAKE) $(PARALLEL) -s all
	@exec $(OUT)/ckptd serve $(ARGS)
