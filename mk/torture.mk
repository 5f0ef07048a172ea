# The fault tests at full length. `make test` runs the same tests in a short form.
KILLS ?= 1000
SOAK_S ?= 600
SEED ?= 1

.PHONY: torture
torture: ## Kill, stall and crowd the server against a model (half an hour); KILLS=1000 SOAK_S=600 SEED=1
	@TORTURE_KILLS=$(KILLS) TORTURE_SOAK_S=$(SOAK_S) SEED=$(SEED) \
		$(MAKE) test TEST_JOBS=0 MARKS= ARGS="tests/torture -s --timeout 0 $(ARGS)"
